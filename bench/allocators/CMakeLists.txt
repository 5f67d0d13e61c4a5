file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu loads/*.cpp tables/*.cpp)
millpond_add_benchmark(allocators ${sources} peers/cuda_async.cpp)
target_link_libraries(bench_allocators PRIVATE millpond_log_reader absl::cleanup)

foreach(peer rmm torch)
  if(TARGET peer::${peer})
    target_sources(bench_allocators PRIVATE peers/${peer}.cpp)
    target_link_libraries(bench_allocators PRIVATE peer::${peer})
  endif()
endforeach()

if(MILLPOND_BUILD_TESTS)
  millpond_add_simulated_test(bench_allocators bench_allocators
    "--benchmark_filter=^(logs/gnn_train|least cap/gnn_train|never repeating|survivors/3MiB|addresses|threads|tasks|adaptors, 1).*/millpond raw")
endif()
