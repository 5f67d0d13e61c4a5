function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/first)
file(RENAME ${WORK}/first ${WORK}/prefix)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/project DESTINATION ${WORK})

run(${CMAKE_COMMAND} -S ${WORK}/project -B ${WORK}/build -G ${GENERATOR}
  -D CMAKE_CXX_COMPILER=${COMPILER} -D CMAKE_PREFIX_PATH=${WORK}/prefix
  -D CUDAToolkit_ROOT=${TOOLKIT})
run(${CMAKE_COMMAND} --build ${WORK}/build)
run(${WORK}/build/user)
if(WITH_COMMAND)
  run(${WORK}/prefix/bin/millpond resources)
endif()
