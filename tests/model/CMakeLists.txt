# Only the simulated device can tell that nothing orders two uses of a byte.
millpond_glob(sources *.cpp)
add_executable(model_tests ${sources})
millpond_configure(model_tests)
millpond_use_internals(model_tests)
target_link_libraries(model_tests PRIVATE millpond_test_support)
millpond_add_simulated_test(model model_tests)
set_source_files_properties(program.cpp program_graphs.cpp world.cpp PROPERTIES COMPILE_OPTIONS -O1)
