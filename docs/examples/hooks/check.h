#pragma once

#include <millpond/millpond.h>

#include <stdio.h>
#include <stdlib.h>

// For CUDA, its libraries and millpond, success is zero.
#define CHECK(call)                                                              \
  do {                                                                           \
    int const status = (int)(call);                                              \
    if (status != 0) {                                                           \
      fprintf(stderr, "%s gave %d. %s\n", #call, status, millpond_last_error()); \
      exit(EXIT_FAILURE);                                                        \
    }                                                                            \
  } while (0)
