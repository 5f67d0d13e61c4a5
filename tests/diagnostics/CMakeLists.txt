millpond_add_test_folder(diagnostics)
target_link_libraries(diagnostics_tests PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(diagnostics_tests PRIVATE -g1)

# Programs with faults in them, built as users build theirs. The tests read what they print.
function(millpond_add_faulty_program name source)
  add_executable(${name} programs/${source})
  millpond_configure(${name})
  target_link_libraries(${name} PRIVATE millpond::testing Threads::Threads)
  add_dependencies(diagnostics_tests ${name})
endfunction()

millpond_add_faulty_program(faulty_program faulty_program.cpp)
target_compile_options(faulty_program PRIVATE -O2 -g -fomit-frame-pointer)
millpond_add_faulty_program(faulty_program_without_lines faulty_program.cpp)
target_compile_options(faulty_program_without_lines PRIVATE -O2 -g0 -fomit-frame-pointer)
millpond_add_faulty_program(faulty_suite faulty_suite.cpp)
target_compile_options(faulty_suite PRIVATE -g1)
target_link_libraries(faulty_suite PRIVATE GTest::gtest_main)
if(NOT MILLPOND_SANITIZE)
  millpond_add_faulty_program(faulty_kernels faulty_kernels.cu)
endif()
set_source_files_properties(programs_test.cpp PROPERTIES
  COMPILE_DEFINITIONS MILLPOND_FAULTY_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/programs")

find_program(MILLPOND_COMPUTE_SANITIZER compute-sanitizer HINTS ${CUDAToolkit_BIN_DIR})
if(MILLPOND_COMPUTE_SANITIZER)
  target_compile_definitions(diagnostics_tests PRIVATE
    MILLPOND_COMPUTE_SANITIZER="${MILLPOND_COMPUTE_SANITIZER}")
endif()
