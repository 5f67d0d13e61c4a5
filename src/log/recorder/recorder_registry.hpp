#pragma once

#include <mutex>
#include <vector>

namespace millpond::detail {

class flight_recorder;

/// The process's flight recorders, for the thread that saves them on a signal, and for a fork.
class recorder_registry {
 public:
  recorder_registry();

  /// A recorder joins last in its constructor, and leaves first in its destructor.
  static void join(flight_recorder& recorder);
  static void leave(flight_recorder& recorder) noexcept;

 private:
  void listen_to(int signal);
  [[noreturn]] void serve_signals();
  void lock_all();
  void unlock_all();

  std::mutex mutex_;
  std::vector<flight_recorder*> recorders_;
  bool has_thread_ = false;
};

}  // namespace millpond::detail
