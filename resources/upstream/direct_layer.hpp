#pragma once

#include "upstream/block_keeper.hpp"
#include "upstream/twins.hpp"

#include <millpond/core/layer.hpp>

#include <memory>
#include <string>
#include <utility>

namespace millpond::detail {

/// An upstream that asks its source for each block. `Base` is the type that its handle names.
template <class Base>
class direct_layer : public Base {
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

 protected:
  [[nodiscard]] block_keeper& keeper() const noexcept { return *keeper_; }

 private:
  std::string name_;
  std::shared_ptr<block_keeper> keeper_;
};

/// One that equals every other with its name and device.
template <class Base>
class twin_layer final : public direct_layer<Base> {
 public:
  twin_layer(std::string const& name, std::unique_ptr<block_source> source, int device,
             memory_access access)
      : direct_layer<Base>{name, std::move(source), device, access},
        twins_{twins::of(name, device)} {
    twins_.join(this->keeper());
  }
  ~twin_layer() override { twins_.leave(this->keeper()); }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    twins_.bring(this->keeper(), block);
    direct_layer<Base>::deallocate(stream, block, bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) override {
    twins_.bring(this->keeper(), block);
    direct_layer<Base>::record_use(block, stream);
  }
  [[nodiscard]] void const* identity() const noexcept override { return &twins_; }

 private:
  twins& twins_;
};

/// The layer of a `Handle` over a `Source` made from the device and `args`.
template <class Handle, class Source, class... Args>
[[nodiscard]] layer_share make_direct_layer(std::string const& name, int device, Args&&... args) {
  return layer_share::make<twin_layer<typename Handle::layer_type>>(
      name, std::make_unique<Source>(device, std::forward<Args>(args)...), device, Handle::access);
}

}  // namespace millpond::detail
