# These run programs under `millpond run`: on a stand-in for the driver's library, and on the GPU.
if(NOT TARGET millpond_command)
  return()
endif()
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)

set(stand_in_folder ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
add_library(stand_in_driver SHARED stand_in_driver.cpp)
add_library(early_library SHARED early_library.cpp)
add_executable(driver_program driver_program.cpp)
foreach(target stand_in_driver early_library driver_program)
  millpond_configure(${target})
  target_include_directories(${target} PRIVATE ..)
  target_compile_options(${target} PRIVATE -g1)
  target_link_libraries(${target} PRIVATE millpond::millpond)
  # LD_LIBRARY_PATH alone chooses between the stand-in and the real one.
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${PROJECT_BINARY_DIR}/lib)
endforeach()
set_target_properties(stand_in_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
target_link_options(stand_in_driver PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(early_library PRIVATE stand_in_driver ${CMAKE_DL_LIBS})
target_link_libraries(driver_program PRIVATE early_library stand_in_driver ${CMAKE_DL_LIBS})

set(python ${CMAKE_COMMAND} -E env MILLPOND_COMMAND=$<TARGET_FILE:millpond_command>
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/command)
set(stand_in MILLPOND_STAND_IN=${stand_in_folder} ${Python3_EXECUTABLE} -B)
foreach(name calls processes)
  millpond_add_simulated_test(run_${name}
    ${python} ${stand_in} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endforeach()

if(TARGET millpond_python)
  get_target_property(interpreter millpond_python PYTHON_EXECUTABLE)
  millpond_add_simulated_test(run_python ${python} MILLPOND_STAND_IN=${stand_in_folder}
    ${interpreter} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_python.py)
endif()

if(NOT MILLPOND_SANITIZE)
  foreach(runtime Static Shared)
    string(TOLOWER ${runtime}_runtime_program target)
    add_executable(${target} runtime_program.cu)
    millpond_configure(${target})
    target_include_directories(${target} PRIVATE ..)
    target_compile_options(${target} PRIVATE -g -Xcompiler=-O0)
    set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY ${runtime})
  endforeach()
  millpond_add_gpu_test(run_calls
    with_gpu ${python} ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_calls.py)
endif()
