# The ways that reuse this build. tests/install/check.sh has more, which build the library again.
if(NOT TARGET millpond_command)
  return()
endif()

foreach(way install archive)
  millpond_add_simulated_test(install_by_${way} ${CMAKE_COMMAND} -E env
    BUILD=${PROJECT_BINARY_DIR} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
    CUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..
    ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${way})
  set_tests_properties(simulated.install_by_${way} PROPERTIES RESOURCE_LOCK install_manifest)
endforeach()

string(REPLACE ";" "$<SEMICOLON>" architectures "${CMAKE_CUDA_ARCHITECTURES}")
set(kmeans ${CMAKE_COMMAND} -E env
  CXX=${CMAKE_CXX_COMPILER} CUDACXX=${CMAKE_CUDA_COMPILER} CUDAARCHS=${architectures}
  CMAKE_GENERATOR=${CMAKE_GENERATOR} ${CMAKE_CURRENT_SOURCE_DIR}/kmeans.sh)
millpond_add_simulated_test(install_for_kmeans ${kmeans} build ${PROJECT_BINARY_DIR})
millpond_add_gpu_test(kmeans with_gpu ${kmeans} run ${PROJECT_BINARY_DIR})
set_tests_properties(simulated.install_for_kmeans PROPERTIES
  RESOURCE_LOCK install_manifest FIXTURES_SETUP kmeans)
set_tests_properties(gpu.kmeans PROPERTIES FIXTURES_REQUIRED kmeans)
