millpond_add_benchmark(containers tables.cpp ours.cpp plain_cuda.cpp thrust.cu temporaries.cu
  compile_time.cpp)
target_compile_definitions(bench_containers PRIVATE
  MILLPOND_BENCH_COMPILER="${CMAKE_CXX_COMPILER}"
  MILLPOND_BENCH_INCLUDE="${PROJECT_SOURCE_DIR}/include")

if(TARGET peer::rmm)
  target_sources(bench_containers PRIVATE rmm.cpp)
  target_link_libraries(bench_containers PRIVATE peer::rmm)
  get_target_property(rmm_headers peer::rmm INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(logger_headers peer::rapids_logger INTERFACE_INCLUDE_DIRECTORIES)
  list(JOIN CUDAToolkit_INCLUDE_DIRS ":" cuda_headers)
  target_compile_definitions(bench_containers PRIVATE
    MILLPOND_BENCH_RMM_INCLUDE="${rmm_headers}:${rmm_headers}/rapids:${logger_headers}:${cuda_headers}")
endif()

if(MILLPOND_BUILD_TESTS)
  millpond_add_simulated_test(bench_containers bench_containers
    "--benchmark_filter=/(1 thread, current resource|4.00 KiB)/")
endif()
