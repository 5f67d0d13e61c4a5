#pragma once

#include <millpond/config/make_resource.hpp>
#include <millpond/core/resource_ref.hpp>

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <ostream>
#include <string>

namespace millpond::test {

/// What does not apply to a resource.
struct conformance_traits {
  bool captures = true;    ///< Keeps a graph's memory for it. If not, captures are left untried.
  bool record_use = true;  ///< If not, `record_use` must throw.
  bool bad_frees = true;   ///< Reports and ignores them. If not, none is tried.
  bool one_stream = false;
  std::size_t max_bytes = 64_MiB;  ///< No test asks for more in a block, or for 512 MiB in all.
};

/// A resource to test, made anew for each test: a stack description, or a function.
struct subject {
  subject(std::string const& text, conformance_traits limits = {})
      : description{text},
        make{[text] { return detail::make_stack(text, check_description(text), std::nullopt); }},
        traits{limits} {}

  template <std::invocable Make>
  subject(Make function, conformance_traits limits = {})
      : make{[function] { return detail::layer_share{function().share()}; }}, traits{limits} {}

  friend std::ostream& operator<<(std::ostream& out, subject const& tested) {
    return out << (tested.description.empty() ? "made in code" : tested.description);
  }

  std::string description;
  std::function<detail::layer_share()> make;
  conformance_traits traits;
};

/// Skips a resource that the device does not support.
class conformance : public ::testing::TestWithParam<subject> {};

}  // namespace millpond::test

/// Within `millpond::test`: `MILLPOND_CONFORMANCE(cuda, "cuda", {.captures = false});`
#define MILLPOND_CONFORMANCE(name, ...) \
  INSTANTIATE_TEST_SUITE_P(name, conformance, ::testing::Values(subject{__VA_ARGS__}))
