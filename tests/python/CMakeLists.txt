# A file named for a framework, such as cupy_test.py, needs a GPU. Each runs in a process of its own,
# as a framework takes an allocator only once. The other files run on both kinds of device.
if(NOT TARGET millpond_python)
  return()
endif()

get_target_property(python millpond_python PYTHON_EXECUTABLE)
set(pytest ${CMAKE_COMMAND} -E env
  PYTHONPATH=${PROJECT_BINARY_DIR}/python
  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONDONTWRITEBYTECODE=1
  ${python} -m pytest -p no:cacheprovider -ra --tb=short --durations=5)

file(GLOB files CONFIGURE_DEPENDS *_test.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  if(name MATCHES "^(torch|cupy|numba|rmm|cuda_core|warp)")
    string(REGEX REPLACE "_test$" "" name ${name})
    millpond_add_gpu_test(python_${name} with_gpu ${pytest} ${file})
    # The frameworks are optional, and pytest fails if it skips a whole file.
    set_property(TEST gpu.python_${name} PROPERTY SKIP_REGULAR_EXPRESSION "collected 0 items / 1 skipped")
  else()
    list(APPEND package_tests ${file})
  endif()
endforeach()
millpond_add_simulated_test(python ${pytest} ${package_tests})
millpond_add_gpu_test(python with_gpu ${pytest} ${package_tests})

# RMM's resources, unlike its buffers, work without a GPU. Each folder holds one release.
file(GLOB rmm_releases ${PROJECT_SOURCE_DIR}/build/rmm/*)
foreach(release IN LISTS rmm_releases)
  cmake_path(GET release FILENAME name)
  list(TRANSFORM pytest REPLACE "^PYTHONPATH=" "PYTHONPATH=${release}:" OUTPUT_VARIABLE with_rmm)
  millpond_add_simulated_test(python_rmm_${name} ${with_rmm} ${CMAKE_CURRENT_SOURCE_DIR}/rmm_test.py)
endforeach()
