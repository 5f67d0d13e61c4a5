# The examples of the C interface that a user would build with one compiler line.

# Makes the program example_NAME with `compiler SOURCE FLAGS...`.
function(millpond_add_compiler_line source compiler)
  cmake_path(GET source STEM name)
  set(program ${PROJECT_BINARY_DIR}/bin/example_${name})
  add_custom_command(OUTPUT ${program} VERBATIM
    COMMAND ${compiler} ${folder}/${source} -o ${program} -L${libraries} -lmillpond ${ARGN}
    DEPENDS ${folder}/${source} ${PROJECT_SOURCE_DIR}/include/millpond/millpond.h millpond)
  add_custom_target(build_${name} ALL DEPENDS ${program})
  millpond_add_gpu_test(example_${name} with_gpu ${program})
  if(NOT source MATCHES "[.]cu$")
    millpond_add_simulated_test(example_${name} ${program})
  endif()
endfunction()

set(libraries ${PROJECT_BINARY_DIR}/lib)

millpond_add_compiler_line(from_nvcc.cu ${CMAKE_CUDA_COMPILER}
  -I${PROJECT_SOURCE_DIR}/include -Xlinker -rpath,${libraries})

find_program(MILLPOND_GFORTRAN gfortran)
if(MILLPOND_GFORTRAN)
  millpond_add_compiler_line(from_fortran.f90 ${MILLPOND_GFORTRAN}
    -std=f2008 -Wall -Wl,-rpath,${libraries})
else()
  millpond_skip_without(gfortran)
endif()

# rustup leaves a rustc that does not run when it has no toolchain.
execute_process(COMMAND rustc --version RESULT_VARIABLE rustc_status OUTPUT_QUIET ERROR_QUIET)
if(rustc_status EQUAL 0)
  millpond_add_compiler_line(from_rust.rs rustc --edition=2021 -Clink-arg=-Wl,-rpath,${libraries})
endif()
