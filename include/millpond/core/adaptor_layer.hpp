#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/errors.hpp>
#include <millpond/core/layer.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace millpond {

/// Lets an adaptor that has no options be stacked on its own kind: `b{a, {}}`, as `b{a}` copies.
struct no_options {};

namespace detail {

/// A layer over one upstream that passes on each call it does not override. `grow` is the
/// exception: it changes a block's size and address, so an adaptor opts in to it.
class adaptor_layer : public layer {
 public:
  explicit adaptor_layer(layer_share upstream) noexcept
      : layer{upstream->device(), upstream->access()}, upstream_{std::move(upstream)} {}

  /// An override calls this one, which puts the adaptor in the stack of an `out_of_memory`.
  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes,
                               std::size_t alignment) override {
    try {
      return upstream_->allocate(stream, bytes, alignment);
    } catch (out_of_memory& error) {
      error.set_stack(describe());
      throw;
    }
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    upstream_->deallocate(stream, block, bytes, alignment);
  }
  [[nodiscard]] bool knows_sizes() const override { return upstream_->knows_sizes(); }
  [[nodiscard]] std::size_t size_of(void* block) noexcept override {
    return upstream_->size_of(block);
  }
  void record_use(void* block, stream_ref stream) override { upstream_->record_use(block, stream); }
  void prepare(sleep_transaction& change) override { upstream_->prepare(change); }
  [[nodiscard]] bool is_asleep(void* block) noexcept override {
    return upstream_->is_asleep(block);
  }
  [[nodiscard]] std::vector<layer*> upstreams() const override { return {upstream_.get()}; }

  [[nodiscard]] layer& upstream() const noexcept { return *upstream_; }

 private:
  layer_share upstream_;
};

}  // namespace detail
}  // namespace millpond

#endif
