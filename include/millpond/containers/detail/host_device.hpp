#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#ifdef __CUDACC__
#define MILLPOND_HOST_DEVICE __host__ __device__
#else
#define MILLPOND_HOST_DEVICE
#endif

#endif
