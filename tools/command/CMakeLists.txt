find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

# The report's files become string literals, so that the command needs nothing beside it.
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded)
foreach(asset page.html page.css page.js address_map.js flame_graph.js
    dygraphs/dygraph.min.js dygraphs/LICENSE.txt
    d3/d3-flamegraph.min.js d3/d3-selection.min.js d3/LICENSE.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${asset})
  file(READ report/${asset} content)
  file(CONFIGURE OUTPUT ${embedded}/${asset}.inc CONTENT "R\"asset(@content@)asset\"\n" @ONLY)
endforeach()
set_source_files_properties(report/page.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
# These two take no time to run, and half as long to compile this way.
set_source_files_properties(main.cpp output/json.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

millpond_glob(command_sources *.cpp)
list(FILTER command_sources EXCLUDE REGEX /command/reader/)
add_executable(millpond_command ${command_sources} ${PROJECT_SOURCE_DIR}/src/log/writer/log_names.cpp)
millpond_configure(millpond_command)
millpond_precompile_headers(millpond_command)
millpond_use_private_headers(millpond_command)
target_include_directories(millpond_command PRIVATE ${PROJECT_SOURCE_DIR}/tools ${embedded})
target_compile_definitions(millpond_command PRIVATE MILLPOND_VERSION="${PROJECT_VERSION}")
target_link_libraries(millpond_command
  PRIVATE millpond_log_reader millpond::millpond absl::cleanup CLI11::CLI11
          nlohmann_json::nlohmann_json ZLIB::ZLIB ${CMAKE_DL_LIBS})
# It calls nothing in the CUDA runtime, and should start where that is not installed.
target_link_options(millpond_command PRIVATE LINKER:--as-needed)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE bin_to_lib)
set_target_properties(millpond_command PROPERTIES OUTPUT_NAME millpond)
millpond_set_install_rpath(millpond_command ${bin_to_lib})
install(TARGETS millpond_command RUNTIME_DEPENDENCY_SET millpond_dependencies)
install(FILES report/dygraphs/LICENSE.txt TYPE DOC RENAME LICENSE.dygraphs)
install(FILES report/d3/LICENSE.txt TYPE DOC RENAME LICENSE.d3)
