#pragma once

#include <millpond/config/make_resource.hpp>
#include <millpond/core/resource_ref.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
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

/// Skips a resource that the device does not support, and fails a test that leaves memory live.
class conformance : public ::testing::TestWithParam<subject> {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] static conformance_traits const& traits() { return GetParam().traits; }
  [[nodiscard]] any_resource const& tested() const { return *tested_; }
  /// `bytes`, or the most that the resource serves.
  [[nodiscard]] static std::size_t at_most(std::size_t bytes) {
    return std::min(bytes, traits().max_bytes);
  }

  /// Write and check a pattern: with a kernel, or from the host if only that reaches the memory.
  void fill(stream_ref stream, void* block, std::size_t bytes, std::uint8_t value) const;
  void expect_filled(stream_ref stream, void const* block, std::size_t bytes,
                     std::uint8_t value) const;
  /// Allocates, fills, checks and frees a block.
  void use_a_block(stream_ref stream, std::size_t bytes, std::uint8_t value = 1) const;
  [[nodiscard]] bool reached_by(memory_access who) const {
    return provides(tested().share()->access(), who);
  }

  std::optional<any_resource> tested_;
};

}  // namespace millpond::test

/// Within `millpond::test`: `MILLPOND_CONFORMANCE(cuda, "cuda", {.captures = false});`
#define MILLPOND_CONFORMANCE(name, ...) \
  INSTANTIATE_TEST_SUITE_P(name, conformance, ::testing::Values(subject{__VA_ARGS__}))
