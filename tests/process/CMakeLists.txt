millpond_add_test_folder(process)

# The host does not link millpond: the plug-in brings it in, and is all that keeps it loaded.
add_library(process_plugin MODULE programs/plugin.cpp)
millpond_configure(process_plugin)
target_link_libraries(process_plugin PRIVATE millpond::millpond)
add_executable(plugin_host programs/plugin_host.cpp)
millpond_configure(plugin_host)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(plugin_host process_plugin)
millpond_add_simulated_test(plugin plugin_host $<TARGET_FILE:process_plugin>)
millpond_add_gpu_test(plugin with_gpu $<TARGET_FILE:plugin_host> $<TARGET_FILE:process_plugin>)

add_library(slow_driver SHARED programs/slow_driver.cpp)
add_executable(exit_during_start programs/exit_during_start.cpp)
foreach(target slow_driver exit_during_start)
  millpond_configure(${target})
  target_link_libraries(${target} PRIVATE millpond::millpond Threads::Threads)
endforeach()
set(folder ${CMAKE_CURRENT_BINARY_DIR}/slow_driver)
set_target_properties(slow_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder})
target_link_libraries(exit_during_start PRIVATE slow_driver)
millpond_add_simulated_test(exit_during_start exit_during_start)
# Before any folder that has the real driver.
set_property(TEST simulated.exit_during_start PROPERTY
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${folder})
