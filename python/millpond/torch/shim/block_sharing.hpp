#pragma once

#include "block.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/upstream/shared_block.hpp>

#include <c10/util/ScopeExit.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

// PyTorch sends a tensor as a string. Mapped pages travel only over a socket, so the string names
// a socket of the sender's, and a token to ask it with. To map a block takes a millisecond, so a
// receiver keeps each mapping until the sender says that it has freed the block.

namespace millpond::torch_shim {

struct share_ticket {
  std::array<char, 8> signature{'m', 'i', 'l', 'l', 'p', 'o', 'n', 'd'};
  std::uint64_t server = 0;
  std::uint64_t token = 0;

  [[nodiscard]] std::string text() const {
    return {reinterpret_cast<char const*>(this), sizeof *this};
  }
  /// Empty for a handle of another allocator's.
  [[nodiscard]] static std::optional<share_ticket> parse(std::string const& text) {
    share_ticket ticket;
    if (text.size() != sizeof ticket || !text.starts_with("millpond")) return std::nullopt;
    text.copy(reinterpret_cast<char*>(&ticket), sizeof ticket);
    return ticket;
  }
};

/// In place of a token: asks to be sent the token of each block that is freed.
inline constexpr std::uint64_t watch_request = 0;

template <class Result>
Result checked(Result result, char const* action) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), action};
  return result;
}

/// Calls `bind` or `connect` on a new socket, with a name that leaves no file behind.
template <class Attach>
[[nodiscard]] int open_socket(std::uint64_t server, Attach attach, char const* action) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path{}};
  c10::str("millpond-torch-", server).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  int const opened = checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), action);
  auto undo = c10::make_scope_exit([&] { close(opened); });
  checked(TEMP_FAILURE_RETRY(attach(opened, reinterpret_cast<sockaddr*>(&address), sizeof address)),
          action);
  undo.release();
  return opened;
}

/// Hands offered blocks to the same user's processes, from a thread that the first offer starts.
/// It is never destroyed.
class block_server {
 public:
  [[nodiscard]] share_ticket offer(block& offered) {
    std::scoped_lock const lock{mutex_};
    if (name_ == 0) start();
    if (offered.share_token == 0) {
      allocation const& memory = offered.memory;
      offered.share_token = random_number();
      offers_[offered.share_token] = {memory.data, memory.size, memory.stream.device_index()};
      has_offers_ = true;
    }
    return {.server = name_, .token = offered.share_token};
  }

  void withdraw(block const& freed) {
    std::scoped_lock const lock{mutex_};
    offers_.erase(freed.share_token);
    has_offers_ = !offers_.empty();
    // One that has gone, or lags far behind, is dropped. It then forgets all its mappings.
    std::erase_if(watchers_, [token = freed.share_token](int watcher) {
      if (send(watcher, &token, sizeof token, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof token) {
        return false;
      }
      shutdown(watcher, SHUT_RDWR);
      close(watcher);
      return true;
    });
  }

  [[nodiscard]] bool has_offers() const noexcept { return has_offers_; }

 private:
  struct offered_memory {
    void const* data;
    std::size_t size;
    int device;
  };

  static std::uint64_t random_number() {
    std::uint64_t number = 0;
    checked(getentropy(&number, sizeof number), "naming a shared CUDA tensor");
    return number | 1U;
  }

  void start() {
    char const* const action = "opening the socket that shares CUDA tensors";
    std::uint64_t const name = random_number();
    int const listener = open_socket(name, bind, action);
    auto undo = c10::make_scope_exit([&] { close(listener); });
    checked(listen(listener, SOMAXCONN), action);
    std::thread{[this, listener] {
      for (;;) {
        if (!detail::attempt({.report = "sending a CUDA tensor"}, [&] { serve_one(listener); })) {
          std::this_thread::sleep_for(std::chrono::milliseconds{100});
        }
      }
    }}.detach();
    undo.release();
    name_ = name;
  }

  void serve_one(int listener) {
    int const peer = static_cast<int>(
        checked(TEMP_FAILURE_RETRY(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)), "accept"));
    auto hang_up = c10::make_scope_exit([&] { close(peer); });
    ucred identity{};
    socklen_t size = sizeof identity;
    checked(getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &identity, &size), "getsockopt");
    if (identity.uid != geteuid()) return;
    timeval const timeout{.tv_sec = 30, .tv_usec = 0};
    for (int const direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      checked(setsockopt(peer, SOL_SOCKET, direction, &timeout, sizeof timeout), "setsockopt");
    }
    std::uint64_t token = 0;
    checked(TEMP_FAILURE_RETRY(recv(peer, &token, sizeof token, MSG_WAITALL)), "recv");

    std::unique_lock lock{mutex_};
    if (token == watch_request) {
      watchers_.push_back(peer);
      hang_up.release();
      return;
    }
    auto const found = offers_.find(token);
    if (found == offers_.end()) return;
    offered_memory const memory = found->second;
    lock.unlock();
    set_current_device(memory.device);
    send_block(peer, memory.data, memory.size);
  }

  std::mutex mutex_;
  std::uint64_t name_ = 0;
  std::map<std::uint64_t, offered_memory> offers_;
  std::vector<int> watchers_;
  std::atomic<bool> has_offers_{false};
};

}  // namespace millpond::torch_shim
