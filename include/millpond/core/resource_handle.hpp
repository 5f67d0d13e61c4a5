#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource.hpp>

#include <utility>

namespace millpond {

/// The base of our resources: a cheap, copyable share of a `Layer`. It is never empty, so moving
/// one copies it.
template <memory_access Access, class Layer = detail::layer>
class resource_handle : public resource_calls<resource_handle<Access, Layer>> {
 public:
  /// What `find_layer` looks for.
  using layer_type = Layer;
  static constexpr memory_access access = Access;  ///< Who can reach the memory.

  /// `share` points to a `Layer` that provides `Access`.
  explicit resource_handle(detail::layer_share share) noexcept : share_{std::move(share)} {}
  /// Another share of the same layer.
  resource_handle(resource_handle const&) = default;
  resource_handle& operator=(resource_handle const&) = default;
  ~resource_handle() = default;

  /// For the library's own layers.
  [[nodiscard]] detail::layer_share const& share() const noexcept { return share_; }
  /// The same for resources that are equal.
  [[nodiscard]] void const* identity() const noexcept { return share_->identity(); }

 protected:
  /// For the members of a derived handle.
  [[nodiscard]] Layer& state() const noexcept { return static_cast<Layer&>(*share_); }

 private:
  friend resource_calls<resource_handle>;

  template <class Function>
  decltype(auto) call(Function function) const {
    return function(*share_);
  }

  detail::layer_share share_;
};

}  // namespace millpond

#endif
