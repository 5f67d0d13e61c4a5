#pragma once

#include "preload/hooks.hpp"

#include <tuple>

namespace millpond::run {

template <class... Parameters>
std::tuple<Parameters...> parameters_of(driver_function<Parameters...>);
template <class Function, std::size_t Index>
using parameter = std::tuple_element_t<Index, decltype(parameters_of(Function{}))>;

}  // namespace millpond::run

// `MILLPOND_LIST_2(X, T)` is `X(T, 0), X(T, 1)`.
#define MILLPOND_LIST_1(X, T) X(T, 0)
#define MILLPOND_LIST_2(X, T) MILLPOND_LIST_1(X, T), X(T, 1)
#define MILLPOND_LIST_3(X, T) MILLPOND_LIST_2(X, T), X(T, 2)
#define MILLPOND_LIST_4(X, T) MILLPOND_LIST_3(X, T), X(T, 3)
#define MILLPOND_LIST_5(X, T) MILLPOND_LIST_4(X, T), X(T, 4)
#define MILLPOND_LIST_11(X, T) \
  MILLPOND_LIST_5(X, T), X(T, 5), X(T, 6), X(T, 7), X(T, 8), X(T, 9), X(T, 10)

#define MILLPOND_PARAMETER(Function, index) \
  millpond::run::parameter<Function, index> argument##index
#define MILLPOND_ARGUMENT(Function, index) argument##index
