# The leak checks for Catch2 and doctest, each where it is installed.

function(millpond_add_framework_test name library select_option)
  add_executable(${name}_suite ${name}_suite.cpp)
  millpond_configure(${name}_suite)
  target_compile_options(${name}_suite PRIVATE -g1)
  target_link_libraries(${name}_suite PRIVATE millpond::testing ${library} Threads::Threads)
  millpond_add_simulated_test(${name}
    ${CMAKE_CURRENT_SOURCE_DIR}/check.sh $<TARGET_FILE:${name}_suite> ${select_option})
endfunction()

find_package(Catch2 QUIET)
if(TARGET Catch2::Catch2WithMain)
  millpond_add_framework_test(catch2 Catch2::Catch2WithMain "")
else()
  millpond_skip_without(Catch2)
endif()

find_package(doctest QUIET)
if(TARGET doctest::doctest)
  millpond_add_framework_test(doctest doctest::doctest --test-case=)
else()
  millpond_skip_without(doctest)
endif()
