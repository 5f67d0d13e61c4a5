#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>

namespace millpond {

/// The bytes of canary on each side of a block.
inline constexpr std::size_t guard_canary_bytes = 256;
/// Every byte of a new block: NaN in each floating-point type, and -1 in each signed one.
inline constexpr std::byte guard_new_fill{0xFF};
/// Every byte of a block in quarantine.
inline constexpr std::byte guard_freed_fill{0xDD};
/// Every byte of a canary.
inline constexpr std::byte guard_canary_fill{0xFD};

/// How long a `guard_adaptor` watches freed memory.
struct guard_options {
  /// How much freed memory is held back to catch late writes. The latest block is held whatever its
  /// size, unless this is zero.
  std::size_t quarantine = 256_MiB;
};

namespace detail {

class guard_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  virtual std::size_t check() = 0;
};

[[nodiscard]] layer_share make_guard_layer(layer_share upstream, guard_options options);

}  // namespace detail

/// Reports writes outside a block or after its free, and bad frees, with the call stacks of the
/// allocation and the free. It is for debugging: each free waits on the host for its stream.
///
/// Canaries are read when a block is freed. A freed block is read when it leaves the quarantine,
/// which is emptied when memory is short and by `check`, `trim`, destruction and exit.
template <memory_access Access = memory_access::device>
class guard_adaptor : public resource_handle<Access, detail::guard_layer> {
 public:
  using resource_handle<Access, detail::guard_layer>::resource_handle;

  /// `upstream` gets synchronous calls, for blocks with room for the canaries.
  explicit guard_adaptor(basic_resource_ref<Access> upstream, guard_options options = {})
      : guard_adaptor{detail::make_guard_layer(upstream.share(), options)} {}

  /// Reads the canaries of every live block and empties the quarantine, without waiting for any
  /// stream. Reports each fault once, and returns how many it found.
  std::size_t check() const { return this->state().check(); }
};

template <class Upstream>
guard_adaptor(Upstream&&, guard_options = {}) -> guard_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif
