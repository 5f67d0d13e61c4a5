# The headers need C++20 in CUDA source too. CMake gives that source the target's C++ standard.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # It does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    target_compile_options(millpond::millpond INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  endif()
elseif(CMAKE_CUDA_COMPILER_LOADED AND TARGET millpond::millpond)
  # For a target with no C++ standard. This is an error in a folder without CUDA, so only the
  # imported target gets it, which no such folder can see.
  set_property(TARGET millpond::millpond APPEND PROPERTY INTERFACE_COMPILE_FEATURES cuda_std_20)
endif()
