#include "bindings/waiting_callers.hpp"

#include <millpond/core/label.hpp>
#include <millpond/core/tag.hpp>

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <vector>

// Another thread's frames cannot be read safely, so a thread publishes its stack, label and tag
// before it waits.
namespace millpond::python {
namespace {

bool is_autograd_thread() noexcept {
  thread_local constinit std::optional<bool> answer;
  if (!answer) {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    answer = std::string_view{name.data()}.starts_with("pt_autograd");
  }
  return *answer;
}

/// A stack, a label or a tag, of each thread that waits.
template <class Lent>
class waiting_threads {
 public:
  /// These two need the GIL.
  static void add(Lent own) {
    all().push_back(own);
    publish();
  }
  static void remove(Lent own) noexcept {
    all().erase(std::ranges::find(all(), own));
    publish();
  }

  /// Empty unless they agree, since a worker cannot tell whose work it has.
  [[nodiscard]] static Lent borrow() noexcept {
    Lent const lent = published.load(std::memory_order_acquire);
    return !lent.empty() && is_autograd_thread() ? lent : Lent{};
  }

 private:
  static std::vector<Lent>& all() {
    static auto* const waiting = new std::vector<Lent>;
    return *waiting;
  }
  static void publish() noexcept {
    bool const agree =
        !all().empty() && std::ranges::count(all(), all().front()) == std::ssize(all());
    published = agree ? all().front() : Lent{};
  }

  static inline constinit std::atomic<Lent> published{};
};

/// It is native so that it adds no frame to a traceback, and none for `torch.compile` to trace.
nb::object call_as_waiter(nb::handle function, nb::args const& args, nb::kwargs const& kwargs) {
  thread_local constinit bool is_waiting = false;
  // A nested call is part of the work that the outer one waits for.
  bool const is_outermost = !is_waiting && !is_autograd_thread();
  call_stack const own = call_stack::capture(call_stack::frames_of::interpreter);
  label const own_label = current_label();
  memory_tag const own_tag = current_tag();
  if (is_outermost) {
    waiting_threads<call_stack>::add(own);
    waiting_threads<label>::add(own_label);
    waiting_threads<memory_tag>::add(own_tag);
    is_waiting = true;
  }
  // No destructor does the rest: an exiting interpreter unwinds daemon threads without the GIL.
  PyObject* const result = PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr());
  if (is_outermost) {
    is_waiting = false;
    waiting_threads<call_stack>::remove(own);
    waiting_threads<label>::remove(own_label);
    waiting_threads<memory_tag>::remove(own_tag);
  }
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

}  // namespace

call_stack waiting_caller() noexcept { return waiting_threads<call_stack>::borrow(); }

void bind_waiting_callers(nb::module_& module) {
  detail::set_label_lender(&waiting_threads<label>::borrow);
  detail::set_tag_lender(&waiting_threads<memory_tag>::borrow);
  module.def(
      "call_as_waiter", &call_as_waiter,
      nb::sig("def call_as_waiter(function: object, /, *args: object, **kwargs: object) -> object"),
      "Calls a function, and lends this thread's stack, label and tag to autograd's threads.");
}

}  // namespace millpond::python
