millpond_add_benchmark(sleep tables.cpp calls.cpp pinning.cpp sleeping.cpp)

if(MILLPOND_BUILD_TESTS)
  millpond_add_simulated_test(bench_sleep bench_sleep)
endif()
