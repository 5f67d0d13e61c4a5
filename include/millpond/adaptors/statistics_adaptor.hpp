#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstdint>
#include <utility>

namespace millpond {

/// One quantity, over an adaptor's life or a scope's.
struct allocation_counter {
  std::int64_t current = 0;  ///< Negative in a scope that frees more than it allocates.
  std::int64_t peak = 0;     ///< The highest that `current` has been.
  std::int64_t total = 0;    ///< Frees take nothing off it.

  /// Member by member.
  friend bool operator==(allocation_counter const&, allocation_counter const&) = default;
};

/// What a `statistics_adaptor` or one of its scopes has counted.
struct allocation_statistics {
  allocation_counter bytes;  ///< As requested.
  allocation_counter count;  ///< Of blocks.

  /// Member by member.
  friend bool operator==(allocation_statistics const&, allocation_statistics const&) = default;
};

namespace detail {

class statistics_layer : public adaptor_layer {
 public:
  using scope_id = std::uint64_t;
  static constexpr scope_id whole_life = 0;

  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream);

  [[nodiscard]] virtual scope_id open_scope() = 0;
  virtual void close_scope(scope_id scope) noexcept = 0;
  [[nodiscard]] virtual allocation_statistics statistics(scope_id scope) = 0;
};

}  // namespace detail

/// Counts from zero what all threads do while it lives. Scopes may nest and overlap.
class statistics_scope {
 public:
  /// Made by `statistics_adaptor::scope`.
  explicit statistics_scope(detail::statistics_layer& counted)
      : share_{counted}, id_{counted.open_scope()} {}
  /// One that was moved from may only be assigned or destroyed.
  statistics_scope(statistics_scope&&) noexcept = default;
  statistics_scope& operator=(statistics_scope other) noexcept {
    std::swap(share_, other.share_);
    std::swap(id_, other.id_);
    return *this;
  }
  ~statistics_scope() {
    if (share_) state().close_scope(id_);
  }

  /// Since the scope began.
  [[nodiscard]] allocation_statistics statistics() const { return state().statistics(id_); }

 private:
  [[nodiscard]] detail::statistics_layer& state() const noexcept {
    return static_cast<detail::statistics_layer&>(*share_);
  }

  detail::layer_share share_;
  detail::statistics_layer::scope_id id_;
};

/// Counts allocations, exactly under any number of threads.
template <memory_access Access = memory_access::device>
class statistics_adaptor : public resource_handle<Access, detail::statistics_layer> {
 public:
  using resource_handle<Access, detail::statistics_layer>::resource_handle;

  /// Starts from zero, whatever `upstream` already holds.
  explicit statistics_adaptor(basic_resource_ref<Access> upstream, no_options /*options*/ = {})
      : statistics_adaptor{detail::statistics_layer::make(upstream.share())} {}

  /// Since the adaptor was made.
  [[nodiscard]] allocation_statistics statistics() const {
    return this->state().statistics(detail::statistics_layer::whole_life);
  }
  /// Starts a count of its own, which keeps the adaptor alive.
  [[nodiscard]] statistics_scope scope() const { return statistics_scope{this->state()}; }
};

template <resource Upstream>
statistics_adaptor(Upstream&&, no_options = {}) -> statistics_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif
