find_package(benchmark REQUIRED)

# Each folder with a CMakeLists.txt is a benchmark program.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
