#include "pools/chunk_directory.hpp"

#include <millpond/core/adaptor_layer.hpp>

#include <absl/cleanup/cleanup.h>

namespace millpond::detail {

class chunk_directory::source final : public adaptor_layer {
 public:
  source(layer_share upstream, std::shared_ptr<chunk_directory> directory, std::size_t owner)
      : adaptor_layer{std::move(upstream)}, directory_{std::move(directory)}, owner_{owner} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    void* const memory = upstream().allocate(stream, bytes, alignment);
    absl::Cleanup undo = [&] { upstream().deallocate(stream, memory, bytes, alignment); };
    directory_->readers_.with_all([&](auto&&... /*readers*/) {
      directory_->by_end_.emplace(address_of(memory) + bytes, chunk{address_of(memory), owner_});
    });
    std::move(undo).Cancel();
    return memory;
  }
  void deallocate(stream_ref stream, void* memory, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    directory_->readers_.with_all(
        [&](auto&&... /*readers*/) { directory_->by_end_.erase(address_of(memory) + bytes); });
    upstream().deallocate(stream, memory, bytes, alignment);
  }
  void trim() override {}
  [[nodiscard]] std::string name() const override { return {}; }

 private:
  std::shared_ptr<chunk_directory> directory_;
  std::size_t owner_;
};

layer_share chunk_directory::source_for(std::size_t owner, layer_share upstream) {
  return layer_share::make<source>(std::move(upstream), shared_from_this(), owner);
}

std::optional<std::size_t> chunk_directory::owner_of(void const* block) noexcept {
  return readers_.with_own([&](reader& /*own*/) -> std::optional<std::size_t> {
    auto const found = by_end_.upper_bound(address_of(block));
    if (found == by_end_.end() || found->second.begin > address_of(block)) return std::nullopt;
    return found->second.owner;
  });
}

}  // namespace millpond::detail
