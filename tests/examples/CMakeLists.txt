# Each file in docs/examples is a program, built as a user would build it, that must exit with 0.
#   NAME.cpp       runs on the simulated device and on the GPU
#   NAME.c         is C99, and runs on both too
#   NAME.cu        runs on the GPU alone
#   NAME_test.*    is a GoogleTest program, linked with millpond::testing
#   rmm_NAME.*     is built only where RMM is installed, and runs on the GPU alone
# languages.cmake and hooks.cmake add more. tests/python runs the .py files, and tests/install
# builds kmeans/.

enable_language(C)

add_executable(with_gpu with_gpu.cpp)
millpond_configure(with_gpu)
target_link_libraries(with_gpu PRIVATE millpond::millpond)

function(millpond_configure_example program)
  millpond_configure(${program})
  target_link_libraries(${program} PRIVATE millpond::millpond Threads::Threads)
  set_target_properties(${program} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(${program} PRIVATE $<$<COMPILE_LANGUAGE:C>:-Wall -Wextra -Wpedantic -g1>)
endfunction()

function(millpond_add_example source)
  cmake_path(GET source STEM name)
  if(name MATCHES "^rmm_" AND NOT TARGET peer::rmm)
    return()
  endif()

  set(program example_${name})
  add_executable(${program} ${source})
  millpond_configure_example(${program})
  target_compile_options(${program} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  if(name MATCHES "^rmm_")
    target_link_libraries(${program} PRIVATE peer::rmm)
  endif()
  if(name MATCHES "^unported_")
    target_compile_options(${program} PRIVATE -Xcompiler=-g1)  # for the lines in `millpond run`
  endif()
  if(name MATCHES "_test$")
    target_link_libraries(${program} PRIVATE millpond::testing GTest::gtest_main)
    target_compile_options(${program} PRIVATE -g1)  # for the lines in its reports
  endif()

  if(source MATCHES "\\.c(pp)?$" AND NOT name MATCHES "^rmm_")
    millpond_add_simulated_test(${program} ${program})
  endif()
  millpond_add_gpu_test(${program} with_gpu $<TARGET_FILE:${program}>)
endfunction()

set(folder ${PROJECT_SOURCE_DIR}/docs/examples)
file(GLOB examples CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.cpp ${folder}/*.cu)
list(REMOVE_ITEM examples ${folder}/from_nvcc.cu)
foreach(source IN LISTS examples)
  millpond_add_example(${source})
endforeach()
include(languages.cmake)
include(hooks.cmake)

if(TARGET millpond_command)
  find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
  millpond_add_simulated_test(docs
    Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_docs.py ${PROJECT_BINARY_DIR})
endif()
