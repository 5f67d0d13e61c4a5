find_package(benchmark REQUIRED)

millpond_glob(harness_sources harness/*.cpp)
add_library(millpond_bench_harness STATIC ${harness_sources})
millpond_configure(millpond_bench_harness)
millpond_use_internals(millpond_bench_harness)
target_include_directories(millpond_bench_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(millpond_bench_harness
  PUBLIC MILLPOND_BENCH_LOGS="${CMAKE_CURRENT_SOURCE_DIR}/logs")
target_link_libraries(millpond_bench_harness PUBLIC benchmark::benchmark)

# Makes the program bench_NAME. One of its sources defines millpond::bench::add_benchmarks.
function(millpond_add_benchmark name)
  add_executable(bench_${name} ${ARGN})
  millpond_configure(bench_${name})
  millpond_use_internals(bench_${name})
  target_link_libraries(bench_${name} PRIVATE millpond_bench_harness)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
