# It replaces operator new, and only the simulated device can be made to fail.
millpond_glob(sources *.cpp)
add_executable(failure_tests ${sources})
millpond_configure_test(failure_tests)
if(MILLPOND_SANITIZE STREQUAL thread)
  # ThreadSanitizer's own operator new cannot be replaced. It still sees malloc.
  target_link_options(failure_tests PRIVATE -fno-sanitize-link-c++-runtime)
endif()
millpond_add_simulated_test(failure failure_tests)
