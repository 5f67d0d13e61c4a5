cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C CXX)

if(MILLPOND_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(millpond GIT_REPOSITORY ${MILLPOND_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(millpond)
else()
  find_package(millpond REQUIRED)
endif()

add_executable(app user.cpp)
target_link_libraries(app PRIVATE millpond::millpond)
target_link_libraries(app PRIVATE millpond::testing)  # for leak checks

add_executable(c_app user.c)
target_link_libraries(c_app PRIVATE millpond::c)

# As CMAKE_CUDA_RUNTIME_LIBRARY would set it.
add_executable(static_app static_runtime.cpp)
set_target_properties(static_app PROPERTIES CUDA_RUNTIME_LIBRARY Static CXX_STANDARD 17)
target_link_libraries(static_app PRIVATE millpond::c)
