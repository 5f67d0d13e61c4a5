# It replaces operator new, and only the simulated device can be made to fail.
millpond_glob(sources *.cpp)
add_executable(failure_tests ${sources})
millpond_configure_test(failure_tests)
if(MILLPOND_SANITIZE STREQUAL thread)
  # ThreadSanitizer's operator new cannot be replaced. A link as C leaves it out, and keeps its malloc.
  target_link_options(failure_tests PRIVATE --driver-mode=gcc)
  target_link_libraries(failure_tests PRIVATE stdc++ m)
endif()
millpond_add_simulated_test(failure failure_tests)
