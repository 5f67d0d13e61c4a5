#pragma once

#include "block_sharing.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/device_wait.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/upstream/shared_block.hpp>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

namespace millpond::torch_shim {

/// The blocks of other processes that are mapped here. A thread for each sender hears which ones it
/// frees. It is never destroyed.
class received_blocks {
 public:
  /// Maps the block on the current device, unless it is mapped already.
  [[nodiscard]] std::shared_ptr<void> open(share_ticket const& ticket) try {
    int const device = current_device();
    std::scoped_lock const lock{mutex_};
    if (!by_sender_.contains(ticket.server)) watch(ticket.server);
    std::shared_ptr<shared_block>& mapped = by_sender_[ticket.server][ticket.token][device];
    if (!mapped) {
      int const server = ask(ticket.server, ticket.token);
      auto const hang_up = c10::make_scope_exit([&] { close(server); });
      mapped = std::make_shared<shared_block>(shared_block::receive(server, stream_ref::none()));
    }
    // Any stream may have used it, and the sender may free it next. At exit CUDA may be gone.
    return {mapped->data(), [mapped, device](void* /*data*/) {
              detail::attempt([&] { detail::wait_for_device(device); });
            }};
  } catch (std::runtime_error const& error) {
    TORCH_CHECK(false, "millpond could not open a CUDA tensor from another process, which must ",
                "still be running and hold it in \"virtual\" or \"cuda\" memory: ", error.what());
  }

  /// Unmaps the blocks that no tensor uses, so that their senders can sleep.
  void unmap_unused() {
    std::scoped_lock const lock{mutex_};
    for (auto& sender : by_sender_) {
      for (auto& block : sender.second) {
        std::erase_if(block.second, [](auto const& each) { return each.second.use_count() <= 1; });
      }
    }
  }

 private:
  using by_device = std::map<int, std::shared_ptr<shared_block>>;

  [[nodiscard]] static int ask(std::uint64_t server, std::uint64_t token) {
    int const opened = open_socket(server, connect, "reaching the sender");
    auto undo = c10::make_scope_exit([&] { close(opened); });
    checked(TEMP_FAILURE_RETRY(send(opened, &token, sizeof token, MSG_NOSIGNAL)),
            "asking the sender");
    undo.release();
    return opened;
  }

  void watch(std::uint64_t server) {
    // The threads must not unmap while CUDA shuts down.
    static received_blocks* const only = [this] {
      std::atexit([] {
        std::scoped_lock const lock{only->mutex_};
        only->is_exiting_ = true;
      });
      return this;
    }();
    int const news = ask(server, watch_request);
    auto undo = c10::make_scope_exit([&] { close(news); });
    std::thread{[this, server, news] { forget_freed_blocks(server, news); }}.detach();
    undo.release();
  }

  void forget_freed_blocks(std::uint64_t server, int news) {
    std::uint64_t token = 0;
    while (TEMP_FAILURE_RETRY(recv(news, &token, sizeof token, MSG_WAITALL)) == sizeof token) {
      std::scoped_lock const lock{mutex_};
      if (!is_exiting_) by_sender_[server].erase(token);
    }
    close(news);
    std::scoped_lock const lock{mutex_};
    if (!is_exiting_) by_sender_.erase(server);
  }

  std::mutex mutex_;
  bool is_exiting_ = false;
  std::map<std::uint64_t, std::map<std::uint64_t, by_device>> by_sender_;  // and by token
};

}  // namespace millpond::torch_shim
