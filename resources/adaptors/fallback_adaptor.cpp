#include "core/block_map.hpp"
#include "core/description/layer_registry.hpp"
#include "core/reporting.hpp"
#include "pools/routing.hpp"

#include <millpond/adaptors/fallback_adaptor.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <variant>

namespace millpond::detail {
namespace {

class two_way_layer final : public fallback_layer {
 public:
  two_way_layer(layer_share first, layer_share second)
      : fallback_layer{common_device({first.get(), second.get()}),
                       common_access({first.get(), second.get()})},
        first_{std::move(first)},
        second_{std::move(second)} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    return allocate_or_trim(*this, [&] { return allocate_from_either(stream, bytes, alignment); });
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

  [[nodiscard]] bool knows_sizes() const override {
    return first_->knows_sizes() && second_->knows_sizes();
  }
  std::size_t size_of(void* block) noexcept override {
    auto const spilled = spilled_.find(block);
    return spilled ? spilled->bytes : first_->size_of(block);
  }

  void record_use(void* block, stream_ref stream) override {
    (spilled_.find(block) ? second_ : first_)->record_use(block, stream);
  }

  void prepare(sleep_transaction& change) override {
    first_->prepare(change);
    second_->prepare(change);
  }
  bool is_asleep(void* block) noexcept override {
    return (spilled_.find(block) ? second_ : first_)->is_asleep(block);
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
    } catch (out_of_memory const&) {  // NOLINT(bugprone-empty-catch): try the second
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

named_layer const named{[] {
  return layer_entry{
      .name = "fallback",
      .summary = "Turns to a second stack when its upstream is full",
      .options = {{"to", option_kind::stack, "the second stack, such as (pool | managed)", true}},
      .make = [](layer_request const& given) {
        return fallback_layer::make(given.below, given.all<layer_share>("to").front());
      }};
}};

}  // namespace

layer_share fallback_layer::make(layer_share first, layer_share second) {
  return layer_share::make<two_way_layer>(std::move(first), std::move(second));
}

}  // namespace millpond::detail
