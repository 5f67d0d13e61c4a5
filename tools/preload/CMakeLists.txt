# What `millpond run` puts into a process, in lib/millpond/run.
set(folder ${PROJECT_BINARY_DIR}/lib/millpond/run)

function(millpond_add_run_module target)
  add_library(${target} MODULE ${ARGN})
  millpond_configure(${target})
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tools)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:-Bsymbolic-functions)
  add_dependencies(millpond_command ${target})
endfunction()

# It goes into programs of every kind, so it brings no runtime, not even a sanitizer's.
millpond_add_run_module(millpond_preload interposer/interposer.cpp)
target_compile_options(millpond_preload PRIVATE
  -O2 -fno-exceptions -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
target_link_options(millpond_preload PRIVATE -fno-sanitize=all LINKER:--no-undefined)
set_target_properties(millpond_preload PROPERTIES INSTALL_RPATH "")

millpond_glob(run_sources run/*.cpp)
millpond_add_run_module(millpond_run ${run_sources} ${PROJECT_SOURCE_DIR}/src/core/spin_lock.cpp)
millpond_precompile_headers(millpond_run)
millpond_use_private_headers(millpond_run)
target_compile_options(millpond_run PRIVATE
  $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety -Werror=thread-safety>)
target_link_libraries(millpond_run PRIVATE millpond::millpond absl::cleanup absl::function_ref)
millpond_set_install_rpath(millpond_run ../..)

configure_file(sitecustomize.py ${folder}/sitecustomize.py COPYONLY)
install(TARGETS millpond_preload millpond_run RUNTIME_DEPENDENCY_SET millpond_dependencies
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/millpond/run)
install(FILES sitecustomize.py DESTINATION ${CMAKE_INSTALL_LIBDIR}/millpond/run)
