# The presets asan, tsan and fuzz set this. Each finding ends the program.
set(MILLPOND_SANITIZE "" CACHE STRING "What to give -fsanitize, such as address,undefined")
if(MILLPOND_SANITIZE)
  set(flags -fsanitize=${MILLPOND_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags};-D_GLIBCXX_ASSERTIONS>")
  add_link_options(${flags})
endif()
