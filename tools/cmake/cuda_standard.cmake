# The headers need C++20 in CUDA source too, which cxx_std_20 alone does not ask for.
function(millpond_require_cuda_20 target)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.25.2)
    set_property(TARGET ${target} APPEND PROPERTY
      INTERFACE_COMPILE_FEATURES $<BUILD_INTERFACE:cuda_std_20>)
  else()
    # It does not know that nvcc has C++20. Given the flag, CUDA source follows the C++ standard.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  endif()
endfunction()
