# Thrust and CUB are the toolkit's.
add_executable(thrust_tests thrust_test.cu)
set(programs thrust)

# RMM brings a newer CCCL, which must not meet the toolkit's in one program.
if(TARGET peer::rmm)
  add_executable(rmm_tests rmm_test.cpp)
  target_link_libraries(rmm_tests PRIVATE peer::rmm)
  list(APPEND programs rmm)
endif()

foreach(name IN LISTS programs)
  millpond_configure(${name}_tests)
  millpond_use_internals(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE millpond_test_support)
  millpond_add_device_test(${name} ${name}_tests)
endforeach()
