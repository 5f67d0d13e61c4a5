#include "config/environment.hpp"

#include "config/description.hpp"
#include "core/reporting.hpp"
#include "upstream/any_upstream.hpp"

#include <millpond/config/environment.hpp>
#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/report.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <string>

namespace millpond::detail {
namespace {

struct variable {
  char const* name;
  char const* why_unused;
  std::atomic<bool> was_used{false};

  /// Empty if it is unset or blank.
  [[nodiscard]] std::string_view value() const {
    char const* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return text == nullptr || absl::StripAsciiWhitespace(text).empty() ? "" : text;
  }
};

constinit variable resource_variable{
    "MILLPOND_RESOURCE",
    "it is the stack of a device for which the program sets none, and this program used only "
    "other stacks"};
constinit variable adaptors_variable{
    "MILLPOND_ADAPTORS",
    "it wraps the stack of each device, and this program used only stacks that it did not install"};

stack_plan planned_stack(int device) {
  char const* const origin = resource_variable.name;
  return parse_description(
      description_for_device(resource_variable.value(), device, device_count(), origin),
      stack_form::whole, origin);
}

std::optional<stack_plan> planned_adaptors() {
  std::string_view const text = adaptors_variable.value();
  if (text.empty()) return std::nullopt;
  return parse_description(text, stack_form::adaptors_only, adaptors_variable.name);
}

/// Marks a stack as wrapped in `MILLPOND_ADAPTORS`. It passes on every call, and has no name.
class wrapped_marker final : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    return upstream().grow(stream, block, bytes, new_bytes, alignment);
  }
  [[nodiscard]] std::string name() const override { return {}; }
  [[nodiscard]] void const* identity() const noexcept override { return upstream().identity(); }
};

layer_share wrap(layer_share stack, std::optional<stack_plan> const& adaptors, int device) {
  if (!adaptors) return stack;
  scoped_device const current{device};
  return layer_share::make<wrapped_marker>(
      build_stack(*adaptors, memory_access::device, std::move(stack)));
}

class deferred_stack final : public layer {
 public:
  explicit deferred_stack(int device) noexcept : layer{device, memory_access::device} {}

  [[nodiscard]] layer& made() const {
    if (layer* const stack = made_.load(std::memory_order_acquire)) return *stack;
    std::scoped_lock const lock{making_};
    if (!stack_) stack_ = make();
    made_.store(stack_.get(), std::memory_order_release);
    return *stack_;
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    return made().allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    if (layer* const stack = made_.load(std::memory_order_acquire)) {
      stack->deallocate(stream, block, bytes, alignment);
    } else {
      report_bad_free(*this, block, bytes, std::nullopt);
    }
  }
  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    return made().grow(stream, block, bytes, new_bytes, alignment);
  }
  [[nodiscard]] bool knows_sizes() const override { return made().knows_sizes(); }
  std::size_t size_of(void* block) noexcept override {
    layer* const stack = made_.load(std::memory_order_acquire);
    return stack != nullptr ? stack->size_of(block) : 0;
  }
  void record_use(void* block, stream_ref stream) override { made().record_use(block, stream); }
  void prepare(sleep_transaction& change) override { made().prepare(change); }
  bool is_asleep(void* block) noexcept override {
    layer* const stack = made_.load(std::memory_order_acquire);
    return stack != nullptr && stack->is_asleep(block);
  }
  [[nodiscard]] std::string name() const override { return {}; }
  [[nodiscard]] std::vector<layer*> upstreams() const override { return {&made()}; }
  [[nodiscard]] void const* identity() const noexcept override {
    layer const* const stack = made_.load(std::memory_order_acquire);
    return stack != nullptr ? stack->identity() : this;
  }

 private:
  [[nodiscard]] layer_share make() const {
    resource_variable.was_used = adaptors_variable.was_used = true;
    stack_plan const plan = planned_stack(device());
    std::optional<stack_plan> const adaptors = planned_adaptors();
    scoped_device const current{device()};
    return wrap(build_stack(plan, memory_access::device), adaptors, device());
  }

  mutable std::mutex making_;
  mutable layer_share stack_;
  mutable std::atomic<layer*> made_{nullptr};
};

/// Whether every call to `stack` reaches the marker. A pool on the way would answer most itself.
bool is_wrapped(layer const& stack) {
  if (dynamic_cast<wrapped_marker const*>(&stack) != nullptr) return true;
  if (dynamic_cast<deferred_stack const*>(&stack) != nullptr) return true;
  auto const* const adaptor = dynamic_cast<adaptor_layer const*>(&stack);
  return adaptor != nullptr && is_wrapped(adaptor->upstream());
}

}  // namespace

layer_share deferred_default_stack(int device) { return layer_share::make<deferred_stack>(device); }

bool is_made(layer const& stack) noexcept {
  return dynamic_cast<deferred_stack const*>(&stack) == nullptr || stack.identity() != &stack;
}

layer_share with_environment_adaptors(layer_share stack, int device) {
  if (is_wrapped(*stack)) return stack;
  adaptors_variable.was_used = true;
  return wrap(std::move(stack), planned_adaptors(), device);
}

layer_share with_environment_tracking(layer_share stack, int device) {
  auto const tracker_in = [](stack_plan const& plan,
                             variable& origin) -> std::optional<stack_plan> {
    for (planned_layer const& each : plan.layers) {
      if (each.entry->role != layer_role::adaptor) break;
      if (each.entry->name != "tracking") continue;
      origin.was_used = true;
      return stack_plan{.layers = {each}};
    }
    return std::nullopt;
  };
  auto tracker = tracker_in(planned_adaptors().value_or(stack_plan{}), adaptors_variable);
  if (!tracker) tracker = tracker_in(planned_stack(device), resource_variable);
  return wrap(std::move(stack), tracker, device);
}

void report_unused_variables() {
  if (!any_upstream_was_made) return;
  for (variable const* const each : {&resource_variable, &adaptors_variable}) {
    if (each->was_used || each->value().empty()) continue;
    send_report({report_kind::unused_setting,
                 absl::StrCat(each->name, " had no effect: ", each->why_unused)});
  }
}

layer_share made_stack(layer_share const& stack) {
  auto const* const deferred = dynamic_cast<deferred_stack*>(stack.get());
  return deferred != nullptr ? layer_share{deferred->made()} : stack;
}

}  // namespace millpond::detail
