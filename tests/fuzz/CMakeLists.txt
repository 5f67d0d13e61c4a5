# NAME/target.cpp becomes the program fuzz_NAME. With the preset `fuzz` that is a fuzzer. In any other
# build it runs the inputs that it is given, so that the seeds and past findings are tests.
function(millpond_add_fuzz_target name)
  add_executable(fuzz_${name} ${name}/target.cpp)
  millpond_configure(fuzz_${name})
  millpond_use_internals(fuzz_${name})
  target_include_directories(fuzz_${name} PRIVATE ..)
  if(MILLPOND_SANITIZE MATCHES fuzzer)
    # Only the library's coverage should steer it.
    target_compile_options(fuzz_${name} PRIVATE -O1 -fno-sanitize=fuzzer-no-link)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE millpond_run_inputs)
    millpond_add_simulated_test(fuzz_${name}
      fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name}/inputs ${ARGN})
  endif()
endfunction()

add_library(millpond_run_inputs OBJECT run_inputs.cpp)
millpond_configure(millpond_run_inputs)
target_include_directories(millpond_run_inputs PRIVATE ..)

millpond_add_fuzz_target(description)
# It needs libFuzzer, so the other builds only compile it.
target_sources(fuzz_description PRIVATE ../support/simulated_controls.cpp)
add_library(millpond_description_mutator OBJECT description/mutator.cpp)
millpond_configure(millpond_description_mutator)
millpond_use_internals(millpond_description_mutator)
if(MILLPOND_SANITIZE MATCHES fuzzer)
  target_link_libraries(fuzz_description PRIVATE millpond_description_mutator)
endif()

find_package(ZLIB REQUIRED)
millpond_add_fuzz_target(log_reader ${PROJECT_SOURCE_DIR}/tests/command/samples)
target_link_libraries(fuzz_log_reader PRIVATE millpond_log_reader ZLIB::ZLIB)
