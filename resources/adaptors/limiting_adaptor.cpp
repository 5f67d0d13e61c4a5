#include "adaptors/budget.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"
#include "core/reporting.hpp"
#include "driver/driver.hpp"

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/driver/device.hpp>

#include <absl/cleanup/cleanup.h>

#include <mutex>

namespace millpond::detail {
namespace {

/// More than any machine has, and far enough from overflow.
constexpr std::size_t no_limit = std::size_t{1} << 61;

std::int64_t as_budget(std::size_t bytes) {
  return static_cast<std::int64_t>(std::min(bytes, no_limit));
}

/// Asks the driver only for a percentage, so that a limit on host memory needs no device.
std::size_t bytes_of(memory_amount amount, int device) {
  if (amount == memory_amount{amount.bytes(0)}) return amount.bytes(0);
  return amount.bytes(
      active_driver().properties(device == any_device ? current_device() : device).total_memory);
}

class budgeted_layer final : public limiting_layer {
 public:
  /// `parent` is empty, or the layer that this one is a reservation of.
  budgeted_layer(layer_share upstream, memory_amount limit, layer_share parent)
      : limiting_layer{std::move(upstream)}, parent_{std::move(parent)} {
    set_limit(limit);
  }
  ~budgeted_layer() override {
    if (parent_) parent().budget_.refund(reserved_ - budget_.read().used);
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    spend(bytes);
    try {
      return adaptor_layer::allocate(stream, bytes, alignment);
    } catch (...) {
      budget_.refund(as_budget(bytes));
      throw;
    }
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    if (try_deallocate(upstream(), stream, block, bytes, alignment)) {
      budget_.refund(as_budget(bytes));
    }
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    std::int64_t const added = as_budget(new_bytes - bytes);
    if (!budget_.try_spend(added)) return nullptr;
    absl::Cleanup refund = [&] { budget_.refund(added); };
    void* const grown = upstream().grow(stream, block, bytes, new_bytes, alignment);
    if (grown != nullptr) std::move(refund).Cancel();
    return grown;
  }

  [[nodiscard]] std::string name() const override {
    return "limiting(" + memory_amount{limit()}.describe() + ")";
  }

  [[nodiscard]] std::size_t limit() const override {
    refuse_if_parents(*this);
    return budget_.read().limit;
  }
  [[nodiscard]] std::size_t used() const override {
    refuse_if_parents(*this);
    return budget_.read().used;
  }

  void set_limit(memory_amount limit) override {
    refuse_if_parents(*this);
    std::int64_t const bytes = as_budget(bytes_of(limit, device()));
    std::scoped_lock const lock{resizing_};
    if (parent_ && bytes > reserved_) parent().spend(bytes - reserved_);
    std::int64_t const needed = std::max(bytes, budget_.set_limit(bytes));
    if (parent_ && needed < reserved_) parent().budget_.refund(reserved_ - needed);
    reserved_ = needed;
  }

  layer_share reserve(std::size_t bytes) override {
    refuse_if_parents(*this);
    return layer_share::make<budgeted_layer>(layer_share{upstream()}, bytes, layer_share{*this});
  }

 private:
  [[nodiscard]] budgeted_layer& parent() const { return static_cast<budgeted_layer&>(*parent_); }

  void spend(std::size_t bytes) {
    if (!budget_.try_spend(as_budget(bytes))) [[unlikely]] {
      refuse(bytes);
    }
  }

  [[noreturn]] void refuse(std::size_t bytes) const {
    auto const [limit, used] = budget_.read();
    throw out_of_memory{{.stack = describe(),
                         .requested = bytes,
                         .live = used,
                         .cap = limit,
                         .cause = parent_ ? "the reservation has too little left"
                                          : "the limit has too little left"}};
  }

  mutable budget budget_;
  layer_share parent_;
  std::mutex resizing_;
  std::int64_t reserved_ = 0;  // of the parent's budget
};

named_layer const named{[] {
  return layer_entry{
      .name = "limiting",
      .summary = "Refuses a request that would take the live bytes past a limit",
      .options = {{"limit", option_kind::amount, "the most bytes that may be live", true}},
      .make = [](layer_request const& given) {
        return limiting_layer::make(given.below, *given.amount("limit"));
      }};
}};

}  // namespace

layer_share limiting_layer::make(layer_share upstream, memory_amount limit) {
  return layer_share::make<budgeted_layer>(std::move(upstream), limit, layer_share{});
}

}  // namespace millpond::detail
