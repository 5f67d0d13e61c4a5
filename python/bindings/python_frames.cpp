#include "bindings/bindings.hpp"
#include "bindings/frame_layout.hpp"
#include "bindings/waiting_callers.hpp"

#include <millpond/diagnostics/interpreter.hpp>

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

// A thread's frames change only when that thread runs Python, and they keep their code objects
// alive. So a thread that is inside a native call can read its own without the GIL.
namespace millpond::python {
namespace {

constinit frame_layout layout;
constinit char const* package_folder = nullptr;

/// An exiting interpreter frees the frames of its daemon threads while they may still run. So
/// reading ends before that, when the readers of the moment have left.
class reading_permit {
 public:
  reading_permit() noexcept : is_valid_{(state.fetch_add(1) & closed) == 0} {}
  reading_permit(reading_permit const&) = delete;
  reading_permit& operator=(reading_permit const&) = delete;
  ~reading_permit() { state.fetch_sub(1, std::memory_order_release); }

  explicit operator bool() const noexcept { return is_valid_; }

  static void close() noexcept {
    state.fetch_or(closed);
    while (state.load() != closed) std::this_thread::yield();
  }
  [[nodiscard]] static bool is_closed() noexcept {
    return (state.load(std::memory_order_relaxed) & closed) != 0;
  }
  static void forget_other_threads() noexcept { state.fetch_and(closed); }

 private:
  static constexpr unsigned closed = 1U << 31U;
  static inline constinit std::atomic<unsigned> state{0};  // and a count of the permits

  bool is_valid_;
};

/// Calls `visit(frame)` from the innermost outwards, until it returns false.
template <class Visit>
void for_each_frame(Visit visit) {
  if (reading_permit::is_closed()) return;
  reading_permit const permit;
  PyThreadState* const thread = permit ? PyGILState_GetThisThreadState() : nullptr;
  if (thread == nullptr) return;
  std::uintptr_t frame = layout.innermost(thread);
  for (std::size_t depth = 0; frame != 0 && depth < max_interpreter_depth && visit(frame);
       ++depth) {
    frame = layout.caller_of(frame);
  }
}

/// A new code object can take the address of one that has gone. So each one's end is counted, by
/// its address, and the count is part of the fingerprint.
constinit std::array<std::atomic<std::uint32_t>, 4096> code_generations{};
constinit destructor destroy_code = nullptr;

std::atomic<std::uint32_t>& generation_of(std::uintptr_t code) noexcept {
  return code_generations[code / 64 % code_generations.size()];
}

/// Code watchers would do this only from 3.12, and only for one interpreter.
void count_ends_of_code() {
  auto& slot =
      *reinterpret_cast<destructor*>(reinterpret_cast<char*>(layout.code_type) + layout.destructor);
  destroy_code = std::exchange(slot, [](PyObject* code) {
    generation_of(reinterpret_cast<std::uintptr_t>(code)).fetch_add(1, std::memory_order_relaxed);
    destroy_code(code);
  });
}

std::uint64_t mix(std::uint64_t one, std::uint64_t other) noexcept {
  __uint128_t const product =
      __uint128_t{one ^ 0x9e3779b97f4a7c15} * __uint128_t{other ^ 0xbf58476d1ce4e5b9};
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

std::uint64_t fingerprint() noexcept {
  std::uint64_t hash = 0;
  for_each_frame([&](std::uintptr_t frame) {
    std::uintptr_t const code = layout.code_of(frame);
    std::uint64_t const generation = generation_of(code).load(std::memory_order_relaxed);
    auto const position = static_cast<std::uint32_t>(layout.position_of(frame));
    hash = mix(hash ^ code, generation << 32U | position);
    return true;
  });
  return hash;
}

/// Python's own encoders allocate, and so need the GIL. A lone surrogate becomes U+FFFD.
std::string utf8_of(PyObject* text) {
  std::string bytes;
  for (Py_ssize_t index = 0, length = PyUnicode_GetLength(text); index < length; ++index) {
    Py_UCS4 letter = PyUnicode_ReadChar(text, index);
    if (letter >= 0xd800 && letter < 0xe000) letter = 0xfffd;
    unsigned more = letter < 0x80 ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(std::array{0U, 0xc0U, 0xe0U, 0xf0U}[more] | letter >> (6 * more));
    while (more-- != 0) bytes += static_cast<char>(0x80U | (letter >> (6 * more) & 0x3fU));
  }
  return bytes;
}

bool is_test_runner(std::string const& file) {
  return file.find("/_pytest/") != std::string::npos || file.ends_with("/unittest/case.py");
}

/// Out to the test runner's, and without the package's own.
std::vector<stack_frame> frames() {
  std::vector<stack_frame> found;
  for_each_frame([&](std::uintptr_t frame) {
    std::uintptr_t const code = layout.code_of(frame);
    auto* const object = reinterpret_cast<PyObject*>(code);  // NOLINT(performance-no-int-to-ptr)
    if (code == 0 || nb::handle{object}.type().ptr() != layout.code_type) return true;
    stack_frame next{.function = utf8_of(read_at<PyObject*>(code, layout.name)),
                     .file = utf8_of(read_at<PyObject*>(code, layout.file)),
                     .line = layout.line_at(object, static_cast<int>(layout.position_of(frame)))};
    if (is_test_runner(next.file)) return false;
    // The interpreter's own helper frames have no line, or their name for a file.
    bool const is_helper = next.line <= 0 || next.file == next.function;
    if (!is_helper && !next.file.starts_with(package_folder)) found.push_back(std::move(next));
    return true;
  });
  return found;
}

}  // namespace

void bind_python_frames(nb::module_& module) {
  bind_waiting_callers(module);
  std::optional<frame_layout> const measured = frame_layout::measure();
  if (!measured) {
    nb::module_::import_("warnings")
        .attr("warn")("millpond cannot read this Python's frames: call stacks will be native only",
                      nb::handle{PyExc_RuntimeWarning});
    return;
  }
  layout = *measured;

  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&fingerprint), &own);
  package_folder = strdup(std::filesystem::path{own.dli_fname}.remove_filename().c_str());

  count_ends_of_code();
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&reading_permit::close));
  pthread_atfork(nullptr, nullptr, &reading_permit::forget_other_threads);
  detail::set_interpreter({.fingerprint = &fingerprint,
                           .frames = &frames,
                           .waiting_caller = &waiting_caller,
                           .evaluator = reinterpret_cast<void const*>(layout.line_at)});
}

}  // namespace millpond::python
