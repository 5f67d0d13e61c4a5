cmake_minimum_required(VERSION 3.22)
project(kmeans LANGUAGES CXX CUDA)

find_package(millpond REQUIRED)
find_package(GTest REQUIRED)

add_library(clustering kmeans.cu)
target_link_libraries(clustering PUBLIC millpond::millpond)

add_executable(kmeans main.cpp)
target_link_libraries(kmeans PRIVATE clustering)

add_executable(kmeans_tests kmeans_test.cpp)
target_link_libraries(kmeans_tests PRIVATE clustering millpond::testing GTest::gtest_main)

enable_testing()
add_test(NAME kmeans COMMAND kmeans)
add_test(NAME kmeans_tests COMMAND kmeans_tests)
