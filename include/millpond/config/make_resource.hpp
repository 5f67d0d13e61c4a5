#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

namespace millpond {

/// A description past one of these is refused.
inline constexpr std::size_t max_description_bytes = 16_KiB;
inline constexpr std::size_t max_description_layers = 128;
inline constexpr std::size_t max_description_depth = 16;  ///< Of stacks within options.

namespace detail {

[[nodiscard]] layer_share make_stack(std::string_view description, memory_access needed,
                                     std::optional<int> device);
[[nodiscard]] layer_share make_stack(std::string_view description, memory_access needed,
                                     layer_share const& upstream);

}  // namespace detail

/// Builds a stack, such as "tracking | limiting(8GiB) | pool", for a device: the current one if
/// left out. A mistake in the text, or memory that does not provide `Access`, is an
/// `std::invalid_argument`, thrown before anything is built.
template <memory_access Access = memory_access::device>
[[nodiscard]] basic_any_resource<Access> make_resource(std::string_view description,
                                                       std::optional<int> device = std::nullopt) {
  return basic_any_resource<Access>{detail::make_stack(description, Access, device)};
}

/// Builds the pools and adaptors of a description over a resource made in code.
template <memory_access Access = memory_access::device>
[[nodiscard]] basic_any_resource<Access> make_resource(
    std::string_view description,
    std::type_identity_t<basic_resource_ref<Access>> const& upstream) {
  return basic_any_resource<Access>{detail::make_stack(description, Access, upstream.share())};
}

/// Throws what `make_resource` would for a mistake in the text, and returns who could reach the
/// memory. Builds nothing.
memory_access check_description(std::string_view description);

}  // namespace millpond

#endif
