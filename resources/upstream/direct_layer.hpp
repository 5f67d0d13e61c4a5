#pragma once

#include "upstream/block_keeper.hpp"

#include <millpond/core/layer.hpp>

#include <memory>
#include <string>
#include <utility>

namespace millpond::detail {

/// An upstream that asks its source for each block. `Base` is the type that its handle names.
template <class Base>
class direct_layer final : public Base {
 public:
  template <class... BaseArgs>
  direct_layer(std::string name, std::unique_ptr<block_source> source, BaseArgs... base_args)
      : Base{base_args...},
        name_{std::move(name)},
        keeper_{std::make_shared<block_keeper>(std::move(source), this->device())} {}
  ~direct_layer() override { keeper_->abandon(name_); }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    return keeper_->allocate(*this, stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t /*alignment*/) noexcept override {
    keeper_->deallocate(*this, stream, block, bytes);
  }
  void record_use(void* block, stream_ref stream) override {
    keeper_->record_use(*this, block, stream);
  }
  void trim() override { keeper_->trim(); }
  memory_usage usage() override { return keeper_->usage(); }
  [[nodiscard]] std::string name() const override { return name_; }

 private:
  std::string name_;
  std::shared_ptr<block_keeper> keeper_;
};

/// The layer of a `Handle` over a `Source` made from the device and `args`.
template <class Handle, class Source, class... Args>
[[nodiscard]] layer_share make_direct_layer(std::string name, int device, Args&&... args) {
  return layer_share::make<direct_layer<typename Handle::layer_type>>(
      std::move(name), std::make_unique<Source>(device, std::forward<Args>(args)...), device,
      Handle::access);
}

}  // namespace millpond::detail
