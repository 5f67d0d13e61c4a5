include(CMakePackageConfigHelpers)

set(millpond_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/millpond)

install(TARGETS millpond millpond_testing EXPORT millpond-targets)
install(DIRECTORY include/millpond TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT millpond-targets NAMESPACE millpond:: DESTINATION ${millpond_package_dir})

write_basic_package_version_file(millpond-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/millpond-config.cmake ${PROJECT_BINARY_DIR}/millpond-config-version.cmake
  DESTINATION ${millpond_package_dir})
