# Installs the build, moves it, then builds and runs a project that knows only the package.
millpond_add_simulated_test(install ${CMAKE_COMMAND}
  -D BUILD=${PROJECT_BINARY_DIR}
  -D WORK=${CMAKE_CURRENT_BINARY_DIR}/work
  -D GENERATOR=${CMAKE_GENERATOR}
  -D COMPILER=${CMAKE_CXX_COMPILER}
  -D TOOLKIT=${CUDAToolkit_BIN_DIR}/..
  -D WITH_COMMAND=${MILLPOND_BUILD_COMMAND}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_use.cmake)
