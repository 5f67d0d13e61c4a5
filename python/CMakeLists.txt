# The package is laid out in the build tree as it is in a wheel, so PYTHONPATH=BUILD/python finds it.
option(MILLPOND_REQUIRE_PYTHON "Fail rather than leave out the Python package" OFF)
if(MILLPOND_REQUIRE_PYTHON)
  set(needed REQUIRED)
else()
  set(needed QUIET)
endif()
find_package(Python 3.10 ${needed} COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG ${needed} HINTS ${nanobind_hint})
endif()
if(NOT nanobind_FOUND)
  message(STATUS "Leaving out the Python package: it needs Python's headers and nanobind")
  return()
endif()
message(STATUS "Found nanobind ${nanobind_VERSION} for ${Python_EXECUTABLE}")

set(package ${PROJECT_BINARY_DIR}/python/millpond)

millpond_glob(binding_sources bindings/*.cpp)
# STABLE_ABI takes effect where pyproject.toml asks for it: in a wheel for Python 3.12 or later.
nanobind_add_module(millpond_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  ${binding_sources})
millpond_configure(millpond_python)
target_link_libraries(millpond_python PRIVATE millpond::millpond absl::flat_hash_map)
target_include_directories(millpond_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(millpond_python PRIVATE MILLPOND_VERSION="${PROJECT_VERSION}")
# It calls nothing in the CUDA runtime, and should load where that is not installed.
target_link_options(millpond_python PRIVATE LINKER:--as-needed)
set_target_properties(millpond_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  PYTHON_EXECUTABLE ${Python_EXECUTABLE})
millpond_set_install_rpath(millpond_python ${CMAKE_INSTALL_LIBDIR})

file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/millpond millpond/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/millpond/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)

add_custom_command(TARGET millpond_python POST_BUILD
  COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_layer_classes.py ${package}
  BYPRODUCTS ${package}/_layer_classes.py)
set_property(TARGET millpond_python APPEND PROPERTY LINK_DEPENDS
  ${CMAKE_CURRENT_SOURCE_DIR}/write_layer_classes.py
  ${package}/_pools.py ${package}/_steering.py ${package}/_watching.py)

nanobind_add_stub(millpond_python_stub MODULE millpond._core OUTPUT ${package}/_core.pyi
  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS millpond_python)

if(SKBUILD)
  # A wheel cannot hold links, so the one file has the name that programs load.
  set_property(TARGET millpond PROPERTY VERSION)
  install(TARGETS millpond_python RUNTIME_DEPENDENCY_SET millpond_dependencies DESTINATION .)
  install(FILES ${package}/_core.pyi ${package}/_layer_classes.py DESTINATION .)
endif()
