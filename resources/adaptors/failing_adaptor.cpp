#include "core/description/layer_registry.hpp"

#include <millpond/adaptors/failing_adaptor.hpp>

#include <absl/strings/str_cat.h>

#include <atomic>

namespace millpond::detail {
namespace {

/// It does not pass `grow` on, so that a container's growth is an allocation that can fail.
class nth_failure final : public failing_layer {
 public:
  nth_failure(layer_share upstream, std::size_t nth)
      : failing_layer{std::move(upstream)}, nth_{nth} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    if (++attempts_ == nth_) {
      throw out_of_memory{{.stack = describe(),
                           .requested = bytes,
                           .cause = absl::StrCat("allocation ", nth_, " was made to fail")}};
    }
    return adaptor_layer::allocate(stream, bytes, alignment);
  }

  [[nodiscard]] std::string name() const override { return absl::StrCat("failing(", nth_, ")"); }
  [[nodiscard]] std::size_t attempts() const noexcept override { return attempts_; }
  [[nodiscard]] bool has_failed() const noexcept override { return nth_ != 0 && attempts_ >= nth_; }

 private:
  std::size_t nth_;
  std::atomic<std::size_t> attempts_{0};
};

named_layer const named{[] {
  return layer_entry{
      .name = "failing",
      .summary = "Fails one allocation, to test how a program handles running out of memory.",
      .options = {{"nth", option_kind::count, "Which one, counting from 1; 0 for none.", true}},
      .make = [](layer_request const& request) {
        return make_failing_layer(request.below, *request.count("nth"));
      }};
}};

}  // namespace

layer_share make_failing_layer(layer_share upstream, std::size_t nth) {
  return layer_share::make<nth_failure>(std::move(upstream), nth);
}

}  // namespace millpond::detail
