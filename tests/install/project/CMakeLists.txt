cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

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
