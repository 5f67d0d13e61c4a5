# These run the command as a user would.
if(NOT TARGET millpond_command)
  return()
endif()
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)

set(python ${CMAKE_COMMAND} -E env MILLPOND_COMMAND=$<TARGET_FILE:millpond_command>
  ${Python3_EXECUTABLE} -B)
foreach(name forms snapshots replay study sites verdicts convert report usage real_logs)
  millpond_add_simulated_test(command_${name} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endforeach()
millpond_add_simulated_test(command_planted_causes
  ${python} ${CMAKE_CURRENT_SOURCE_DIR}/planted/check.py --count 30)
set_tests_properties(simulated.command_report PROPERTIES SKIP_REGULAR_EXPRESSION "skipped=")
millpond_add_gpu_test(command_real_logs
  with_gpu ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_real_logs.py)
