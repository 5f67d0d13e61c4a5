#pragma once

#ifdef __CUDACC__
#define MILLPOND_HOST_DEVICE __host__ __device__
#else
#define MILLPOND_HOST_DEVICE
#endif
