#pragma once

// Each C++ header is empty under this macro, so that this is the only error.
#if !defined(__cplusplus) || __cplusplus < 202002L
#define MILLPOND_BEFORE_CXX20
#error "This header needs -std=c++20. From C or older C++, include <millpond/millpond.h>."
#endif
