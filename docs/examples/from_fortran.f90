! The C interface from Fortran 2008.

module millpond
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    integer(c_int) function millpond_configure(stack) bind(c)
      import
      character(kind=c_char), intent(in) :: stack(*)
    end function
    integer(c_int) function millpond_malloc(block, bytes) bind(c)
      import
      type(c_ptr), intent(out) :: block
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function millpond_free(block) bind(c)
      import
      type(c_ptr), value :: block
    end function
    type(c_ptr) function millpond_last_error() bind(c)
      import
    end function
    integer(c_int) function puts(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    integer(c_int) :: written
    if (status == 0) return
    written = puts(millpond_last_error())
    error stop
  end subroutine
end module

program from_fortran
  use millpond
  implicit none
  integer, parameter :: n = 1000
  type(c_ptr) :: block
  real(c_double), pointer :: x(:)

  ! Both the host and the device can reach pinned memory.
  call check(millpond_configure("pool | pinned" // c_null_char))
  call check(millpond_malloc(block, n * c_sizeof(0.0_c_double)))
  call c_f_pointer(block, x, [n])

  x = 2
  if (nint(sum(x)) /= 2 * n) error stop
  call check(millpond_free(block))
end program
