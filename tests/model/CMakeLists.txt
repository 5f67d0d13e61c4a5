# Only the simulated device can tell that nothing orders two uses of a byte.
millpond_glob(sources *.cpp)
add_executable(model_tests ${sources})
millpond_configure_test(model_tests)
millpond_add_simulated_test(model model_tests)
if(NOT MILLPOND_SANITIZE)
  set_source_files_properties(program.cpp program_graphs.cpp world.cpp PROPERTIES
    COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
endif()
