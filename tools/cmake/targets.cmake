# Sets `variable` to the files that match the patterns, at any depth.
function(millpond_glob variable)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# The language level, warnings and output folders of every target in the project.
function(millpond_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20
    CXX_EXTENSIONS OFF
    CUDA_STANDARD 20
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers>)
  # Clang blames a precompiled libstdc++ 12 for its own use of what it deprecates.
  if(MILLPOND_PRECOMPILE_HEADERS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-deprecated-declarations>)
  endif()
endfunction()

# Lets a target of this project include the library's private headers. It links no library of ours.
function(millpond_use_private_headers target)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/resources)
  target_link_libraries(${target} PRIVATE
    absl::flat_hash_map absl::btree absl::strings absl::str_format Threads::Threads)
endfunction()

# Lets a test or a benchmark call all of the library. It must not also link millpond::millpond.
function(millpond_use_internals target)
  millpond_use_private_headers(${target})
  target_link_libraries(${target} PRIVATE millpond_internal)
endfunction()

# With MILLPOND_PRECOMPILE_HEADERS, reads the usual dependencies and any headers given only once for
# the target. None of them is ours, so an edit rebuilds no more than it otherwise would.
function(millpond_precompile_headers target)
  if(NOT MILLPOND_PRECOMPILE_HEADERS)
    return()
  endif()
  foreach(header algorithm array atomic chrono filesystem functional map memory mutex optional span
      string thread vector absl/container/flat_hash_map.h absl/strings/str_cat.h
      absl/strings/str_format.h ${ARGN})
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()
