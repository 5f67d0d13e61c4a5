# It replaces operator new, and only the simulated device can be made to fail.
millpond_glob(sources *.cpp)
add_executable(failure_tests ${sources})
millpond_configure(failure_tests)
millpond_use_internals(failure_tests)
target_link_libraries(failure_tests PRIVATE millpond_test_support)
millpond_add_simulated_test(failure failure_tests)
