# The optional peers, as their wheels lay them out. Each target exists only if its package is found:
#   peer::cccl   the CCCL that RMM ships, which is newer than the toolkit's
#   peer::rmm    RMM, with that CCCL
#   peer::torch  PyTorch's c10, which holds its caching allocator
# A wheel is found in a folder on CMAKE_PREFIX_PATH, in build/peers, or among python3's packages.
# Their own CMake packages are not used: RMM's needs CMake 4, and PyTorch's links all of PyTorch.

execute_process(
  COMMAND python3 -c "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=';')"
  OUTPUT_VARIABLE site_packages OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)

# Defines the imported target peer::NAME, if libNAME.so is in the folder `library_dir` of a wheel.
function(millpond_find_wheel_library name library_dir)
  find_library(MILLPOND_PEER_${name} ${name}
    HINTS ${PROJECT_SOURCE_DIR}/build/peers ${site_packages} PATH_SUFFIXES ${library_dir}
    NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH)
  if(MILLPOND_PEER_${name})
    cmake_path(SET headers NORMALIZE ${MILLPOND_PEER_${name}}/../../include)
    add_library(peer::${name} SHARED IMPORTED)
    set_target_properties(peer::${name} PROPERTIES
      IMPORTED_LOCATION ${MILLPOND_PEER_${name}} INTERFACE_INCLUDE_DIRECTORIES ${headers})
    # The wheels cannot find each other at run time, so a program must load each one itself.
    target_link_options(peer::${name} INTERFACE $<HOST_LINK:LINKER:--no-as-needed>)
  endif()
endfunction()

millpond_find_wheel_library(rapids_logger rapids_logger/lib64)
if(TARGET peer::rapids_logger)
  millpond_find_wheel_library(rmm librmm/lib64)
endif()
if(TARGET peer::rmm)
  message(STATUS "Found RMM: ${MILLPOND_PEER_rmm}")
  get_target_property(rmm_headers peer::rmm INTERFACE_INCLUDE_DIRECTORIES)
  add_library(peer::cccl INTERFACE IMPORTED)
  # Not a system folder, so that it comes before the toolkit's own CCCL.
  target_compile_options(peer::cccl INTERFACE -I${rmm_headers}/rapids)
  target_link_libraries(peer::cccl INTERFACE CUDA::cudart)
  target_link_libraries(peer::rmm INTERFACE peer::cccl peer::rapids_logger ${CMAKE_DL_LIBS})
  # librmm was built with these, and they change the names of the symbols that it exports.
  target_compile_definitions(peer::rmm INTERFACE
    CUB_DISABLE_NAMESPACE_MAGIC CUB_IGNORE_NAMESPACE_MAGIC_ERROR
    THRUST_DISABLE_ABI_NAMESPACE THRUST_IGNORE_ABI_NAMESPACE_ERROR)
endif()

millpond_find_wheel_library(c10_cuda torch/lib)
if(TARGET peer::c10_cuda)
  message(STATUS "Found PyTorch: ${MILLPOND_PEER_c10_cuda}")
  millpond_find_wheel_library(c10 torch/lib)
  add_library(peer::torch INTERFACE IMPORTED)
  target_link_libraries(peer::torch INTERFACE peer::c10_cuda peer::c10 CUDA::cudart)
endif()
