#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>
#include <utility>

namespace millpond::python {

namespace nb = nanobind;

/// Lets other Python threads run. No call that can wait is made with the GIL, as a thread that
/// holds one of the library's locks may need it for a callback.
class released_gil {
 public:
  released_gil() noexcept {
    calls.fetch_add(1, std::memory_order_relaxed);
    state_ = PyEval_SaveThread();
  }
  released_gil(released_gil const&) = delete;
  released_gil& operator=(released_gil const&) = delete;
  ~released_gil() {
    calls.fetch_sub(1, std::memory_order_release);
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An exiting interpreter unwinds its daemon threads, which from a destructor would abort.
      for (;;) pause();
    }
  }

  /// Has the interpreter's end wait a few seconds for the calls that daemon threads are in, so
  /// that CUDA does not shut down under them.
  static void finish_calls_at_exit();

 private:
  static inline constinit std::atomic<int> calls{0};

  PyThreadState* state_ = nullptr;
};

inline constexpr nb::call_guard<released_gil> waits{};

template <class Work>
decltype(auto) without_gil(Work work) {
  released_gil const released;
  return work();
}

/// Destroys what `owner` holds, by moving from it.
template <class Owner>
void drop_without_gil(Owner& owner) noexcept {
  released_gil const released;
  [[maybe_unused]] Owner const dropped = std::move(owner);
}

}  // namespace millpond::python
