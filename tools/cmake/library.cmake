# The library is compiled once and linked twice. No program may link both:
#   millpond           is installed, and exports what exports.map lists
#   millpond_internal  exports everything, for this project's tests and benchmarks

millpond_glob(sources src/*.cpp resources/*.cpp)
add_library(millpond_objects OBJECT ${sources})
millpond_configure(millpond_objects)
millpond_precompile_headers(millpond_objects)
set_target_properties(millpond_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(millpond_objects PRIVATE include src resources)
target_include_directories(millpond_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(millpond_objects PRIVATE -fno-semantic-interposition -fno-plt
  $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety -Werror=thread-safety>)
target_link_libraries(millpond_objects
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::btree absl::strings absl::str_format
          absl::cleanup Threads::Threads ${CMAKE_DL_LIBS})

function(millpond_link_library target version_script)
  set(version_script ${PROJECT_SOURCE_DIR}/tools/cmake/${version_script})
  add_library(${target} SHARED ${ARGN})
  millpond_configure(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # The library itself loads the driver on first use. A program that links it gets the runtime that
  # its CUDA_RUNTIME_LIBRARY names, or else the shared one.
  set(choice $<LOWER_CASE:$<GENEX_EVAL:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>>)
  set(unless_static $<IF:$<STREQUAL:${choice},none>,CUDA::toolkit,CUDA::cudart>)
  target_link_libraries(${target} PRIVATE millpond_objects
    INTERFACE $<IF:$<STREQUAL:${choice},static>,CUDA::cudart_static,${unless_static}>)
  # nodelete: CUDA and exiting threads may call back into the library after a dlclose.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${version_script} LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${version_script})
endfunction()

millpond_link_library(millpond exports.map)
add_library(millpond::millpond ALIAS millpond)
set_target_properties(millpond PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# For <millpond/millpond.h> alone: it leaves the program's C++ standard as it is.
add_library(millpond_c INTERFACE)
add_library(millpond::c ALIAS millpond_c)
set_target_properties(millpond_c PROPERTIES EXPORT_NAME c)
target_include_directories(millpond_c
  INTERFACE $<TARGET_PROPERTY:millpond::millpond,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(millpond_c INTERFACE $<LINK_ONLY:millpond::millpond>)

millpond_link_library(millpond_internal internal_exports.map EXCLUDE_FROM_ALL)
