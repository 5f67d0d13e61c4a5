# Call stacks: libunwind walks them, and elfutils' libdw gives their functions, files and lines.
find_path(MILLPOND_UNWIND_INCLUDE_DIR libunwind-common.h REQUIRED)
find_library(MILLPOND_UNWIND_LIBRARY unwind REQUIRED)
find_path(MILLPOND_DW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(MILLPOND_DW_LIBRARY dw REQUIRED)
target_include_directories(millpond_objects SYSTEM PRIVATE
  ${MILLPOND_UNWIND_INCLUDE_DIR} ${MILLPOND_DW_INCLUDE_DIR})
# libunwind also defines the functions that throw exceptions. libgcc_s comes first, so that a
# process never mixes the two.
target_link_libraries(millpond_objects
  PRIVATE -lgcc_s ${MILLPOND_UNWIND_LIBRARY} ${MILLPOND_DW_LIBRARY})

# The checks are in the library, as there is one resource for each device. What uses GoogleTest is
# in a header, and so is built with the program's own copy of that.
add_library(millpond_testing INTERFACE)
add_library(millpond::testing ALIAS millpond_testing)
set_target_properties(millpond_testing PROPERTIES EXPORT_NAME testing)
target_link_libraries(millpond_testing INTERFACE millpond)
