find_package(GTest REQUIRED)

# Tests spend their time in the library, and optimising them would triple the build.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

millpond_glob(support_sources support/*.cpp support/*.cu)
add_library(millpond_test_support STATIC ${support_sources})
millpond_configure(millpond_test_support)
millpond_precompile_headers(millpond_test_support gmock/gmock.h)
millpond_use_internals(millpond_test_support)
target_include_directories(millpond_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(millpond_test_support PUBLIC GTest::gtest GTest::gmock)

if(MILLPOND_PRECOMPILE_HEADERS)
  # GCC's serve a program with debug information only if they have some too.
  target_compile_options(millpond_test_support PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-g1>)
endif()

# For a target of GoogleTest files, which takes its main from the support library.
function(millpond_configure_test target)
  millpond_configure(${target})
  millpond_use_internals(${target})
  target_link_libraries(${target} PRIVATE millpond_test_support)
  if(MILLPOND_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM millpond_test_support)
  endif()
endfunction()

function(millpond_add_simulated_test name)
  add_test(NAME simulated.${name} COMMAND ${ARGN})
  set_tests_properties(simulated.${name} PROPERTIES
    ENVIRONMENT "MILLPOND_DEVICE=simulated(count=2)" TIMEOUT 600)
endfunction()

# A test takes all of these locks, unless it can share the GPU: then it takes one.
set(gpu_locks gpu_0 gpu_1 gpu_2 gpu_3 gpu_4 gpu_5 gpu_6 gpu_7)
# These spend their time on the host or in starting CUDA, and need little of the card.
set(sharing_tests example_.* hook_.* core first_use kmeans plugin rmm thrust
  "python_torch_(compile|distributed|graphs|history|install|mem_pool|processes|streams)")

# The command exits with 77 if there is no GPU.
function(millpond_add_gpu_test name)
  list(JOIN sharing_tests | pattern)
  if(name MATCHES "^(${pattern})$")
    get_property(earlier GLOBAL PROPERTY millpond_sharing_tests)
    set_property(GLOBAL APPEND PROPERTY millpond_sharing_tests ${name})
    list(LENGTH earlier turn)
    list(LENGTH gpu_locks count)
    math(EXPR turn "${turn} % ${count}")
    list(GET gpu_locks ${turn} gpu_locks)
  endif()
  add_test(NAME gpu.${name} COMMAND ${ARGN})
  set_tests_properties(gpu.${name} PROPERTIES
    ENVIRONMENT MILLPOND_DEVICE=gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK "${gpu_locks}" TIMEOUT 600)
endfunction()

# Runs a command twice: as simulated.NAME and as gpu.NAME.
function(millpond_add_device_test name)
  millpond_add_simulated_test(${name} ${ARGN})
  millpond_add_gpu_test(${name} ${ARGN})
endfunction()

option(MILLPOND_REQUIRE_TEST_TOOLS "Fail where gfortran, Catch2 or doctest is missing" OFF)

# Stands for the tests that need a tool which was not found.
function(millpond_skip_without tool)
  if(MILLPOND_REQUIRE_TEST_TOOLS)
    message(FATAL_ERROR "${tool} was not found, and MILLPOND_REQUIRE_TEST_TOOLS is set")
  endif()
  add_test(NAME simulated.needs_${tool} COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(simulated.needs_${tool} PROPERTIES SKIP_RETURN_CODE 1)
endfunction()

# Makes the program NAME_tests of the *_test.cpp and *_test.cu files in a folder.
function(millpond_add_test_folder name)
  set(folder ${PROJECT_SOURCE_DIR}/tests/${name})
  millpond_glob(sources ${folder}/*_test.cpp ${folder}/*_test.cu)
  if(MILLPOND_SANITIZE)
    list(FILTER sources EXCLUDE REGEX "[.]cu$")
  endif()
  add_executable(${name}_tests ${sources})
  millpond_configure_test(${name}_tests)
  millpond_add_device_test(${name} ${name}_tests)
endfunction()

# A folder that needs more than that has a CMakeLists.txt of its own.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM entries CMakeLists.txt support)
if(MILLPOND_SANITIZE)
  # These try the library with other programs, or only on a GPU.
  list(REMOVE_ITEM entries examples first_use install interop test_frameworks)
endif()
foreach(entry IN LISTS entries)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${entry}/CMakeLists.txt)
    add_subdirectory(${entry})
  elseif(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${entry})
    millpond_add_test_folder(${entry})
  endif()
endforeach()
