#pragma once

#include "upstream/allocation_registry.hpp"
#include "upstream/any_upstream.hpp"
#include "upstream/equal_resources.hpp"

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
        registry_{std::make_shared<allocation_registry>(std::move(source), this->device())} {
    any_upstream_was_made = true;
  }
  ~direct_layer() override { registry_->abandon(name_); }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    return registry_->allocate(*this, stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t /*alignment*/) noexcept override {
    registry_->deallocate(*this, stream, block, bytes);
  }
  [[nodiscard]] bool knows_sizes() const override { return true; }
  std::size_t size_of(void* block) noexcept override { return registry_->size_of(block); }
  void record_use(void* block, stream_ref stream) override {
    registry_->record_use(*this, block, stream);
  }
  void trim() override { registry_->trim(); }
  memory_usage usage() override { return registry_->usage(); }
  [[nodiscard]] std::string name() const override { return name_; }

 protected:
  [[nodiscard]] allocation_registry& registry() const noexcept { return *registry_; }

 private:
  std::string name_;
  std::shared_ptr<allocation_registry> registry_;
};

/// One that equals every other with its name and device.
template <class Base>
class interchangeable_layer final : public direct_layer<Base> {
 public:
  interchangeable_layer(std::string const& name, std::unique_ptr<block_source> source, int device,
                        memory_access access)
      : direct_layer<Base>{name, std::move(source), device, access},
        equals_{equal_resources::of(name, device)} {
    equals_.join(this->registry());
  }
  ~interchangeable_layer() override { equals_.leave(this->registry()); }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    equals_.bring(this->registry(), block);
    direct_layer<Base>::deallocate(stream, block, bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) override {
    equals_.bring(this->registry(), block);
    direct_layer<Base>::record_use(block, stream);
  }
  [[nodiscard]] void const* identity() const noexcept override { return &equals_; }

 private:
  equal_resources& equals_;
};

/// The layer of a `Handle` over a `Source` made from the device and `args`.
template <class Handle, class Source, class... Args>
[[nodiscard]] layer_share make_direct_layer(std::string const& name, int device, Args&&... args) {
  return layer_share::make<interchangeable_layer<typename Handle::layer_type>>(
      name, std::make_unique<Source>(device, std::forward<Args>(args)...), device, Handle::access);
}

}  // namespace millpond::detail
