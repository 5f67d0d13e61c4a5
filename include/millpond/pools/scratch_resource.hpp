#pragma once

#include <millpond/core/layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace millpond {

struct scratch_options {
  /// The least that it takes from upstream at a time. It doubles from there.
  std::size_t chunk_size = 2_MiB;
};

namespace detail {

class scratch_layer : public layer {
 public:
  using layer::layer;
  /// With no stream, it serves the first one that allocates.
  [[nodiscard]] static layer_share make(layer_share upstream, std::optional<stream_ref> stream,
                                        scratch_options options);

  [[nodiscard]] virtual std::uint64_t open_scope() = 0;
  virtual void close_scope(std::uint64_t mark) noexcept = 0;
};

}  // namespace detail

/// When it ends, it frees what its thread has allocated from the scratch resource since it began.
/// It must end on that thread, before the stream is destroyed.
class scratch_scope {
 public:
  explicit scratch_scope(detail::scratch_layer& scratch)
      : share_{scratch}, mark_{scratch.open_scope()} {}
  scratch_scope(scratch_scope const&) = delete;
  scratch_scope& operator=(scratch_scope const&) = delete;
  ~scratch_scope() { static_cast<detail::scratch_layer&>(*share_).close_scope(mark_); }

 private:
  detail::layer_share share_;
  std::uint64_t mark_;
};

/// A bump allocator for one stream's temporaries. A block's space is used again once it, and every
/// later block, has been freed by a call or by a scope.
///
/// A request on another stream, a synchronous one and one in a graph capture go upstream. A scope
/// could not free those, so within one they are an `std::logic_error`.
template <memory_access Access = memory_access::device>
class scratch_resource : public resource_handle<Access, detail::scratch_layer> {
 public:
  using resource_handle<Access, detail::scratch_layer>::resource_handle;

  scratch_resource(basic_resource_ref<Access> upstream, stream_ref stream,
                   scratch_options options = {})
      : scratch_resource{detail::scratch_layer::make(upstream.share(), stream, options)} {}

  [[nodiscard]] scratch_scope scope() const { return scratch_scope{this->state()}; }
};

template <resource Upstream>
scratch_resource(Upstream&&, stream_ref, scratch_options = {})
    -> scratch_resource<access_of<Upstream>>;

}  // namespace millpond
