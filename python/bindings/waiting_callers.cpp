#include "bindings/waiting_callers.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <vector>

// Another thread's frames cannot be read safely, so a thread publishes its stack before it waits.
namespace millpond::python {
namespace {

constinit std::atomic<call_stack> published{};

bool is_autograd_thread() noexcept {
  thread_local constinit std::optional<bool> answer;
  if (!answer) {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    answer = std::string_view{name.data()}.starts_with("pt_autograd");
  }
  return *answer;
}

/// These need the GIL.
class waiting_stacks {
 public:
  void add(call_stack stack) {
    stacks_.push_back(stack);
    publish();
  }
  void remove(call_stack stack) noexcept {
    stacks_.erase(std::ranges::find(stacks_, stack));
    publish();
  }

 private:
  void publish() noexcept {
    bool const agree =
        !stacks_.empty() && std::ranges::count(stacks_, stacks_.front()) == std::ssize(stacks_);
    published = agree ? stacks_.front() : call_stack{};
  }

  std::vector<call_stack> stacks_;
};

/// It is native so that it adds no frame to a traceback, and none for `torch.compile` to trace.
nb::object call_as_waiter(nb::handle function, nb::args const& args, nb::kwargs const& kwargs) {
  static auto* const waiting = new waiting_stacks;
  thread_local constinit bool is_waiting = false;
  // A nested call is part of the work that the outer one waits for.
  bool const is_outermost = !is_waiting && !is_autograd_thread();
  call_stack const own = call_stack::capture(call_stack::frames_of::interpreter);
  if (is_outermost) {
    waiting->add(own);
    is_waiting = true;
  }
  // No destructor does the rest: an exiting interpreter unwinds daemon threads without the GIL.
  PyObject* const result = PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr());
  if (is_outermost) {
    is_waiting = false;
    waiting->remove(own);
  }
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

}  // namespace

call_stack waiting_caller() noexcept {
  call_stack const stack = published.load(std::memory_order_acquire);
  return !stack.empty() && is_autograd_thread() ? stack : call_stack{};
}

void bind_waiting_callers(nb::module_& module) {
  module.def(
      "call_as_waiter", &call_as_waiter,
      nb::sig("def call_as_waiter(function: object, /, *args: object, **kwargs: object) -> object"),
      "Calls a function, and meanwhile lends this thread's stack to autograd's threads.");
}

}  // namespace millpond::python
