cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(millpond 0.1 REQUIRED)

add_executable(user user.cpp)
target_link_libraries(user PRIVATE millpond::millpond millpond::testing)
