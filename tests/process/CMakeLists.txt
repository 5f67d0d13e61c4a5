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
