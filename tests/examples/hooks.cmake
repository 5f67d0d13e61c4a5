# The programs in docs/examples/hooks, each where its library is installed.

function(millpond_add_hook source)
  cmake_path(GET source STEM name)
  add_executable(hook_${name} ${folder}/hooks/${source})
  millpond_configure_example(hook_${name})
  target_link_libraries(hook_${name} PRIVATE CUDA::cudart ${ARGN})
  millpond_add_gpu_test(hook_${name} with_gpu $<TARGET_FILE:hook_${name}>)
endfunction()

foreach(name cublas cufft)
  if(TARGET CUDA::${name})
    millpond_add_hook(${name}.c CUDA::${name})
  endif()
endforeach()

find_path(MILLPOND_CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(MILLPOND_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(MILLPOND_CUDNN_INCLUDE_DIR AND MILLPOND_CUDNN_LIBRARY)
  millpond_add_hook(cudnn.c ${MILLPOND_CUDNN_LIBRARY})
  target_include_directories(hook_cudnn SYSTEM PRIVATE ${MILLPOND_CUDNN_INCLUDE_DIR})
endif()

find_path(MILLPOND_TENSORRT_INCLUDE_DIR NvInferRuntime.h)
if(MILLPOND_TENSORRT_INCLUDE_DIR)
  millpond_add_hook(tensorrt.cpp)
  target_include_directories(hook_tensorrt SYSTEM PRIVATE ${MILLPOND_TENSORRT_INCLUDE_DIR})
  # Two of the functions that an allocator must have are deprecated.
  target_compile_options(hook_tensorrt PRIVATE -Wno-deprecated-declarations)
  millpond_add_simulated_test(hook_tensorrt hook_tensorrt)
endif()

find_path(MILLPOND_ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(MILLPOND_ONNXRUNTIME_LIBRARY onnxruntime)
if(MILLPOND_ONNXRUNTIME_INCLUDE_DIR AND MILLPOND_ONNXRUNTIME_LIBRARY)
  millpond_add_hook(onnxruntime.cpp ${MILLPOND_ONNXRUNTIME_LIBRARY})
  target_include_directories(hook_onnxruntime SYSTEM PRIVATE ${MILLPOND_ONNXRUNTIME_INCLUDE_DIR})
  millpond_add_simulated_test(hook_onnxruntime hook_onnxruntime)
endif()
