#include "failure/injector.hpp"

#include "support/simulated_controls.hpp"

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>

#include <stdexcept>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;

struct upstream_error : std::runtime_error {
  upstream_error() : runtime_error{"upstream failed as planned"} {}
};

}  // namespace

struct injector::plan {
  failure_kind kind;
  countdown calls;
  bool is_in_force = true;
  std::string failed_driver_call;

  [[nodiscard]] bool is_at_driver() const {
    return kind.at == culprit::driver || kind.at == culprit::full_device;
  }
};

class injector::unreliable_layer final : public detail::adaptor_layer {
 public:
  unreliable_layer(detail::layer_share upstream, std::shared_ptr<plan> failure)
      : adaptor_layer{std::move(upstream)}, plan_{std::move(failure)} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    if (fails_as(culprit::full_upstream)) throw out_of_memory{{describe(), bytes}};
    admit();
    return adaptor_layer::allocate(stream, bytes, alignment);
  }
  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    if (fails_as(culprit::full_upstream)) return nullptr;
    admit();
    return upstream().grow(stream, block, bytes, new_bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) override {
    admit();
    upstream().record_use(block, stream);
  }
  void trim() override {
    admit();
    upstream().trim();
  }
  memory_usage usage() override {
    admit();
    return upstream().usage();
  }
  [[nodiscard]] std::string name() const override { return "unreliable"; }

 private:
  bool fails_as(culprit role) {
    return plan_->is_in_force && plan_->kind.at == role && plan_->calls.fails_now();
  }
  void admit() {
    if (fails_as(culprit::upstream)) throw upstream_error{};
  }

  std::shared_ptr<plan> plan_;
};

injector::injector(failure_kind kind, std::size_t nth)
    : plan_{std::make_shared<plan>(plan{kind, {nth, kind.persists()}})} {
  if (!plan_->is_at_driver()) return;
  simulated::plan_failure({.nth = nth,
                           .as_full = kind.at == culprit::full_device,
                           .skip_releases = kind.persists(),
                           .persists = kind.persists()});
}

bool injector::attempt(absl::FunctionRef<void()> calls) {
  absl::Cleanup const recover = [this] {
    if (plan_->kind.lasts == duration::rest_of_call && !failed_call().empty()) end();
  };
  auto const note = [&](std::exception const& error) {
    if (first_error_.empty()) first_error_ = error.what();
    return false;
  };
  try {
    set_host_failure(plan_->is_in_force && plan_->kind.at == culprit::host ? &plan_->calls
                                                                           : nullptr);
    absl::Cleanup const leave = [] { set_host_failure(nullptr); };
    calls();
    return true;
  } catch (std::bad_alloc const& error) {
    return note(error);
  } catch (cuda_error const& error) {
    return note(error);
  } catch (upstream_error const& error) {
    return note(error);
  }
}

detail::layer_share injector::as_upstream(detail::layer_share bottom) const {
  if (plan_->kind.at != culprit::upstream && plan_->kind.at != culprit::full_upstream) {
    return bottom;
  }
  return detail::layer_share::make<unreliable_layer>(std::move(bottom), plan_);
}

std::string injector::failed_call() const {
  if (!plan_->is_at_driver()) return plan_->calls.has_failed() ? plan_->kind.name : "";
  return plan_->is_in_force ? simulated::failed_call().value_or("") : plan_->failed_driver_call;
}

void injector::end() {
  if (std::exchange(plan_->is_in_force, false) && plan_->is_at_driver()) {
    plan_->failed_driver_call = simulated::end_failure().value_or("");
  }
}

}  // namespace millpond::test
