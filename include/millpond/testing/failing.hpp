#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/adaptors/failing_adaptor.hpp>

#include <cstddef>
#include <functional>

namespace millpond::testing {

using millpond::failing_adaptor;

/// Runs `work` with its first allocation from the current device's resource failing, then with its
/// second, and so on until a run has no failure. Returns how many allocations that run made.
///
/// `work` may handle the failure or let the `std::bad_alloc` out. A run that leaks throws
/// `check_failed`, which says which allocation had failed.
std::size_t fail_each_allocation(std::function<void()> const& work);

}  // namespace millpond::testing

#endif
