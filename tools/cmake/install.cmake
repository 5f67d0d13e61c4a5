include(CMakePackageConfigHelpers)

set(millpond_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/millpond)

# Lets an installed target find libmillpond and Abseil, by its relative path to the library folder.
function(millpond_set_install_rpath target to_libdir)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "$ORIGIN/${to_libdir};$ORIGIN/${to_libdir}/millpond")
  # Unlike DT_RUNPATH, DT_RPATH also serves the libraries that those load.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

millpond_set_install_rpath(millpond .)
# A path that changes at installation is padded with empty entries, which name the working folder.
set_target_properties(millpond PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS millpond millpond_c millpond_testing EXPORT millpond-targets
  RUNTIME_DEPENDENCY_SET millpond_dependencies)
# The prefix carries the shared libraries of Abseil that it uses, whose names change with each
# release. Debian's static ones cannot go into a shared library.
install(RUNTIME_DEPENDENCY_SET millpond_dependencies DESTINATION ${CMAKE_INSTALL_LIBDIR}/millpond
  PRE_INCLUDE_REGEXES ^libabsl_ PRE_EXCLUDE_REGEXES .)
install(DIRECTORY include/millpond TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT millpond-targets NAMESPACE millpond:: DESTINATION ${millpond_package_dir})

write_basic_package_version_file(millpond-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/millpond-config.cmake tools/cmake/cuda_standard.cmake
  ${PROJECT_BINARY_DIR}/millpond-config-version.cmake
  DESTINATION ${millpond_package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE lib_to_include)
# A wheel has the library under its soname alone.
set(link_name $<IF:$<BOOL:${SKBUILD}>,:$<TARGET_SONAME_FILE_NAME:millpond>,millpond>)
file(READ tools/cmake/millpond.pc.in template)
string(CONFIGURE "${template}" content @ONLY)
file(GENERATE OUTPUT millpond.pc CONTENT "${content}")
install(FILES ${PROJECT_BINARY_DIR}/millpond.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "The millpond maintainers")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_IGNORE_FILES ^${PROJECT_SOURCE_DIR}/build/ /[.]git/)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
