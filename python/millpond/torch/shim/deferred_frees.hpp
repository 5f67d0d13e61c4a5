#pragma once

#include "block.hpp"

#include <map>
#include <mutex>
#include <vector>

namespace millpond::torch_shim {

/// Blocks of external streams that were freed while another stream was current. PyTorch lets a
/// tensor outlive such a stream, so they wait until it is seen again or the device is idle.
class deferred_frees {
 public:
  void add(allocation const& memory) {
    std::scoped_lock const lock{mutex_};
    by_stream_[memory.stream.id()].push_back(memory);
  }

  [[nodiscard]] std::vector<allocation> take_of(torch_stream stream) {
    std::scoped_lock const lock{mutex_};
    auto taken = by_stream_.extract(stream.id());
    return taken ? std::move(taken.mapped()) : std::vector<allocation>{};
  }

  [[nodiscard]] std::vector<allocation> take_all() {
    std::scoped_lock const lock{mutex_};
    std::vector<allocation> taken;
    for (auto const& [stream, blocks] : by_stream_) {
      taken.insert(taken.end(), blocks.begin(), blocks.end());
    }
    by_stream_.clear();
    return taken;
  }

 private:
  std::mutex mutex_;
  std::map<c10::StreamId, std::vector<allocation>> by_stream_;
};

}  // namespace millpond::torch_shim
