# Apart from the library, so that programs that only allocate do not need zlib. A program that
# uses it links either millpond::millpond or millpond_internal.
find_package(ZLIB REQUIRED)

millpond_glob(reader_sources *.cpp)
add_library(millpond_log_reader STATIC ${reader_sources})
millpond_configure(millpond_log_reader)
millpond_precompile_headers(millpond_log_reader)
millpond_use_private_headers(millpond_log_reader)
target_include_directories(millpond_log_reader
  PUBLIC ${PROJECT_SOURCE_DIR}/tools INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(millpond_log_reader PRIVATE ZLIB::ZLIB)
