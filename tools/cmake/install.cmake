include(CMakePackageConfigHelpers)

set(millpond_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/millpond)

install(TARGETS millpond millpond_testing EXPORT millpond-targets)
install(DIRECTORY include/millpond TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT millpond-targets NAMESPACE millpond:: DESTINATION ${millpond_package_dir})

write_basic_package_version_file(millpond-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/millpond-config.cmake tools/cmake/cuda_standard.cmake
  ${PROJECT_BINARY_DIR}/millpond-config-version.cmake
  DESTINATION ${millpond_package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "The millpond maintainers")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_IGNORE_FILES ^${PROJECT_SOURCE_DIR}/build/ /[.]git/)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
