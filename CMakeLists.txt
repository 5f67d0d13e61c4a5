cmake_minimum_required(VERSION 3.22)
project(millpond VERSION 0.1.0 DESCRIPTION "Stream-ordered GPU memory resources" LANGUAGES CXX)

option(MILLPOND_BUILD_COMMAND "Build the millpond command" ${PROJECT_IS_TOP_LEVEL})
option(MILLPOND_BUILD_PYTHON "Build the Python package, if nanobind is installed" ${PROJECT_IS_TOP_LEVEL})
option(MILLPOND_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(MILLPOND_BUILD_BENCH "Build the benchmarks" OFF)
option(MILLPOND_PRECOMPILE_HEADERS "Build sooner from nothing, with precompiled headers" OFF)

include(GNUInstallDirs)
include(tools/cmake/cuda_standard.cmake)
include(tools/cmake/sanitizers.cmake)
include(tools/cmake/targets.cmake)

find_package(CUDAToolkit 12.5 REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(spdlog REQUIRED)

millpond_glob(sources src/*.cpp resources/*.cpp)
add_library(millpond SHARED ${sources})
add_library(millpond::millpond ALIAS millpond)
millpond_configure(millpond)
millpond_precompile_headers(millpond)
target_compile_features(millpond PUBLIC cxx_std_20)
target_include_directories(millpond
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src resources)
target_include_directories(millpond SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(millpond PRIVATE -fno-semantic-interposition -fno-plt)
# The library itself loads the driver on first use; the runtime is for the programs that link it.
target_link_libraries(millpond
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::btree absl::strings absl::str_format
          absl::cleanup spdlog::spdlog Threads::Threads
          ${CMAKE_DL_LIBS}
  INTERFACE CUDA::cudart)
# nodelete: CUDA and exiting threads may call back into the library after a dlclose.
target_link_options(millpond PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/tools/cmake/exports.map
  LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
set_target_properties(millpond PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  VISIBILITY_INLINES_HIDDEN ON)

include(tools/cmake/diagnostics.cmake)
include(tools/cmake/install.cmake)

if(MILLPOND_BUILD_COMMAND OR MILLPOND_BUILD_TESTS OR MILLPOND_BUILD_BENCH)
  add_subdirectory(tools/command/reader)
endif()
if(MILLPOND_BUILD_COMMAND)
  add_subdirectory(tools/command)
endif()
if(MILLPOND_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(MILLPOND_BUILD_TESTS OR MILLPOND_BUILD_BENCH)
  include(tools/cmake/kernels.cmake)
  include(tools/cmake/peers.cmake)
endif()
if(MILLPOND_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MILLPOND_BUILD_BENCH)
  add_subdirectory(bench)
endif()
