#pragma once

#include "core/immortal.hpp"

#include <millpond/core/report.hpp>

#include <mutex>
#include <ranges>
#include <string>
#include <vector>

namespace millpond::detail {

inline void send_reports(report_kind kind, std::vector<std::string> const& messages) noexcept {
  for (std::string const& message : messages) send_report({kind, message});
}

/// The live instances of one type of layer, so that their faults can be collected at exit or at the
/// end of a test. A layer joins last in its constructor and leaves first in its destructor.
template <class Layer>
class instance_registry {
 public:
  static void join(Layer& layer) {
    auto& all = immortal<instance_registry>();
    std::scoped_lock const lock{all.mutex_};
    all.layers_.push_back(&layer);
  }

  static void leave(Layer& layer) noexcept {
    auto& all = immortal<instance_registry>();
    std::scoped_lock const lock{all.mutex_};
    std::erase(all.layers_, &layer);
  }

  [[nodiscard]] static bool empty() {
    auto& all = immortal<instance_registry>();
    std::scoped_lock const lock{all.mutex_};
    return all.layers_.empty();
  }

  /// Reports the messages that each layer's `take_faults()` returns, once no lock is held.
  static void report_all(report_kind kind) {
    std::vector<std::string> messages;
    {
      auto& all = immortal<instance_registry>();
      std::scoped_lock const lock{all.mutex_};
      // The newest first, since a layer may give blocks back to those below it.
      for (Layer* const layer : std::views::reverse(all.layers_)) {
        for (std::string& message : layer->take_faults()) messages.push_back(std::move(message));
      }
    }
    send_reports(kind, messages);
  }

 private:
  std::mutex mutex_;
  std::vector<Layer*> layers_;
};

}  // namespace millpond::detail
