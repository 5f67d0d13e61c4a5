#include "adaptors/live_layers.hpp"
#include "core/block_map.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/reporting.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "diagnostics/instance_registry.hpp"

#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <stdexcept>

namespace millpond::detail {
namespace {

constinit std::atomic<int> leak_status{0};

void check_exit_status(std::size_t status, bool is_quiet) {
  if (status > 255) throw std::invalid_argument{"an exit status is from 0 to 255"};
  if (status != 0 && is_quiet) {
    throw std::invalid_argument{"a quiet tracker reports no leak, so it can set no exit status"};
  }
}

class tracker final : public tracking_layer {
 public:
  tracker(layer_share upstream, tracking_options options)
      : tracking_layer{std::move(upstream)}, options_{options}, silent_{options.quiet} {
    check_exit_status(static_cast<std::size_t>(options.exit_status), options.quiet);
    instance_registry<tracker>::join(*this);
  }

  ~tracker() override {
    instance_registry<tracker>::leave(*this);
    attempt({.report = "listing leaks"}, [&] { send_reports(report_kind::leak, take_faults()); });
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    void* const block = adaptor_layer::allocate(stream, bytes, alignment);
    try {
      table_.add(block, {bytes, note_call(stream, block, bytes, options_.stacks)});
    } catch (...) {
      upstream().deallocate(stream, block, bytes, alignment);
      throw;
    }
    return block;
  }

  // A block is forgotten before upstream has it back: another thread may be given it at once.
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    auto const found = table_.take(block, bytes);
    if (found && found->bytes == bytes) [[likely]] {
      upstream().deallocate(stream, block, bytes, alignment);
    } else {
      report_bad_free(*this, block, bytes, found ? std::optional{found->bytes} : std::nullopt);
    }
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    table_.make_room();
    auto const found = table_.take(block, bytes);
    if (!found || found->bytes != bytes) return nullptr;
    tracked_allocation noted = found->note;
    absl::Cleanup const remember = [&] {
      attempt({.report = "tracking a grown block"},
              [&] { table_.add(noted.block, {noted.bytes, noted}); });
    };
    void* const grown = upstream().grow(stream, block, bytes, new_bytes, alignment);
    if (grown != nullptr) noted = note_call(stream, grown, new_bytes, options_.stacks);
    return grown;
  }

  [[nodiscard]] std::string name() const override {
    std::vector<std::string> flags;
    if (options_.stacks) flags.emplace_back("stacks");
    if (options_.quiet) flags.emplace_back("quiet");
    if (options_.exit_status != 0)
      flags.push_back(absl::StrCat("exit_status=", options_.exit_status));
    return with_options("tracking", flags);
  }

  std::vector<tracked_allocation> outstanding() override {
    refuse_if_parents(*this);
    std::vector<tracked_allocation> all;
    table_.for_each([&](auto const& block) { all.push_back(block.note); });
    std::ranges::sort(all, std::less{}, &tracked_allocation::block);
    return all;
  }

  std::size_t outstanding_bytes() override {
    refuse_if_parents(*this);
    std::size_t bytes = 0;
    table_.for_each([&](auto const& block) { bytes += block.bytes; });
    return bytes;
  }

  void silence() noexcept { silent_ = true; }

  std::vector<std::string> take_faults() {
    if (silent_.exchange(true)) return {};
    leak_report const leaks{outstanding()};
    if (leaks.empty()) return {};
    if (options_.exit_status != 0) leak_status = options_.exit_status;
    std::string const where = device() == any_device ? "" : absl::StrCat(" on device ", device());
    return {absl::StrCat("\"", describe(), "\"", where, " leaked ", leaks.describe())};
  }

 private:
  tracking_options options_;
  std::atomic<bool> silent_;
  block_map<tracked_allocation, shard_by::allocating_thread> table_;
};

named_layer const named{[] {
  return layer_entry{
      .name = "tracking",
      .summary = "Keeps each outstanding allocation, and reports leaks at exit.",
      .options = {{"stacks", option_kind::flag, "Keep the call stack of each allocation."},
                  {"quiet", option_kind::flag, "Do not report what is left at the end."},
                  {"exit_status", option_kind::count, "What the process exits with if it leaked."}},
      .check =
          [](layer_options const& given) {
            check_exit_status(given.count("exit_status").value_or(0), given.flag("quiet"));
          },
      .make =
          [](layer_request const& request) {
            return make_tracking_layer(
                request.below,
                {.stacks = request.flag("stacks"),
                 .quiet = request.flag("quiet"),
                 .exit_status = static_cast<int>(request.count("exit_status").value_or(0))});
          }};
}};

}  // namespace

layer_share make_tracking_layer(layer_share upstream, tracking_options options) {
  return layer_share::make<tracker>(std::move(upstream), options);
}

void silence_trackers(layer& stack) {
  if (auto* const found = dynamic_cast<tracker*>(&stack)) found->silence();
  for (layer* const upstream : stack.upstreams()) silence_trackers(*upstream);
}

bool any_tracker_lives() { return !instance_registry<tracker>::empty(); }

int exit_status_for_leaks() noexcept { return leak_status; }

void report_leaks_of_trackers() { instance_registry<tracker>::report_all(report_kind::leak); }

}  // namespace millpond::detail
