# The public headers, as a user's compiler sees them. The asan preset brings Clang.
if(MILLPOND_SANITIZE STREQUAL thread)
  return()
endif()

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
millpond_add_simulated_test(headers ${check} ${CMAKE_CXX_COMPILER})
if(NOT MILLPOND_SANITIZE)
  millpond_add_simulated_test(headers_under_nvcc ${check} ${CMAKE_CUDA_COMPILER})
endif()
