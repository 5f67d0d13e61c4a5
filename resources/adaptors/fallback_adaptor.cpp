#include "adaptors/block_map.hpp"
#include "core/reporting.hpp"
#include "pools/idle_memory.hpp"

#include <millpond/adaptors/fallback_adaptor.hpp>
#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <new>
#include <stdexcept>
#include <variant>

namespace millpond::detail {
namespace {

int common_device(layer const& first, layer const& second) {
  if (first.device() == any_device) return second.device();
  if (second.device() == any_device || second.device() == first.device()) return first.device();
  throw std::invalid_argument{absl::StrCat("a resource of device ", first.device(),
                                           " cannot fall back to one of device ", second.device())};
}

/// The handles and the parser have seen to it that there is one.
memory_access common_access(layer const& first, layer const& second) {
  return provides(first.access(), second.access()) ? second.access() : first.access();
}

class two_way_layer final : public fallback_layer {
 public:
  two_way_layer(layer_share first, layer_share second)
      : fallback_layer{common_device(*first, *second), common_access(*first, *second)},
        first_{std::move(first)},
        second_{std::move(second)} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    for (bool retried = false;; retried = true) {
      try {
        return allocate_from_either(stream, bytes, alignment);
      } catch (out_of_memory& error) {
        if (!retried && release_idle_memory(*this, stream)) continue;
        error.set_stack(describe());
        throw;
      }
    }
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    auto const spilled = spilled_.take(block, bytes);
    if (spilled && spilled->bytes != bytes) {
      report_bad_free(*this, block, bytes, spilled->bytes);
    } else {
      (spilled ? second_ : first_)->deallocate(stream, block, bytes, alignment);
    }
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    return spilled_.find(block) ? nullptr
                                : first_->grow(stream, block, bytes, new_bytes, alignment);
  }

  void record_use(void* block, stream_ref stream) override {
    (spilled_.find(block) ? second_ : first_)->record_use(block, stream);
  }

  [[nodiscard]] std::string name() const override {
    return absl::StrCat("fallback(to=(", second_->describe(), "))");
  }
  [[nodiscard]] std::vector<layer*> upstreams() const override {
    return {first_.get(), second_.get()};
  }

 private:
  void* allocate_from_either(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    try {
      return first_->allocate(stream, bytes, alignment);
    } catch (std::bad_alloc const&) {  // another library's resource throws its own kind
    }
    void* const block = second_->allocate(stream, bytes, alignment);
    absl::Cleanup give_back = [&] { second_->deallocate(stream, block, bytes, alignment); };
    spilled_.add(block, {bytes});
    std::move(give_back).Cancel();
    return block;
  }

  layer_share first_;
  layer_share second_;
  block_map<std::monostate> spilled_;
};

}  // namespace

layer_share fallback_layer::make(layer_share first, layer_share second) {
  return layer_share::make<two_way_layer>(std::move(first), std::move(second));
}

}  // namespace millpond::detail
