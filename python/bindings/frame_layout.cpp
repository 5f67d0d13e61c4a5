#include "bindings/frame_layout.hpp"

#include "bindings/gil.hpp"

#include <dlfcn.h>

namespace millpond::python {
namespace {

constexpr std::size_t word = sizeof(void*);
// How far the search goes. Every version's structs are longer.
constexpr std::size_t thread_bytes = 16 * word;
constexpr std::size_t frame_bytes = 9 * word;

struct not_found {};

std::uintptr_t address_of(void const* object) { return reinterpret_cast<std::uintptr_t>(object); }
std::uintptr_t address_of(nb::handle object) { return address_of(object.ptr()); }

/// The first offset below `bytes` at which `holds`.
template <class Holds>
std::optional<std::size_t> search(std::size_t bytes, std::size_t step, Holds holds) {
  for (std::size_t offset = 0; offset < bytes; offset += step) {
    if (holds(offset)) return offset;
  }
  return std::nullopt;
}

std::optional<std::size_t> find(std::uintptr_t object, std::size_t bytes, std::uintptr_t value) {
  return search(bytes, word, [&](std::size_t offset) {
    return (read_at(object, offset) & ~frame_layout::tag_bits) == (value & ~frame_layout::tag_bits);
  });
}

std::size_t required(std::optional<std::size_t> offset) {
  if (!offset) throw not_found{};
  return *offset;
}

/// From 3.11 a frame object only points to the frame, after its `f_back`. Nothing is read through
/// this until it has been found in the thread's state.
std::uintptr_t frame_in(nb::handle object) {
  if constexpr (PY_VERSION_HEX < 0x030b0000) return address_of(object);
  return read_at(address_of(object), sizeof(PyObject) + word);
}

/// `stack_top` is a local of a function that is outside the evaluation of `frame`.
void find_current(frame_layout& layout, std::uintptr_t frame, void const* stack_top) {
  std::uintptr_t const thread = address_of(PyThreadState_Get());
  std::uintptr_t const stack_bottom = address_of(__builtin_frame_address(0));
  std::optional<std::size_t> const direct = find(thread, thread_bytes, frame);
  layout.current = direct ? *direct : required(search(thread_bytes, word, [&](std::size_t offset) {
    std::uintptr_t const c_frame = read_at(thread, offset);
    if (c_frame <= stack_bottom || c_frame >= address_of(stack_top)) return false;
    layout.within_c_frame = find(c_frame, 2 * word, frame);
    return layout.within_c_frame.has_value();
  }));
}

frame_layout layout_of(nb::handle object, void const* stack_top) {
  frame_layout layout;
  std::uintptr_t const frame = frame_in(object);
  find_current(layout, frame, stack_top);

  nb::object const code = object.attr("f_code");
  layout.code_type = code.type().ptr();
  layout.bytecode = nb::cast<std::size_t>(code.type().attr("__basicsize__"));
  layout.name = required(find(address_of(code), layout.bytecode, address_of(code.attr("co_name"))));
  layout.file =
      required(find(address_of(code), layout.bytecode, address_of(code.attr("co_filename"))));
  layout.destructor =
      required(find(address_of(layout.code_type), thread_bytes,
                    address_of(PyType_GetSlot(reinterpret_cast<PyTypeObject*>(layout.code_type),
                                              Py_tp_dealloc))));

  layout.code = required(find(frame, frame_bytes, address_of(code)));
  layout.previous = required(find(frame, frame_bytes, frame_in(object.attr("f_back"))));
  auto const position = nb::cast<int>(object.attr("f_lasti"));
  required(search(2 * frame_bytes, sizeof(int), [&](std::size_t offset) {
    layout.instruction = offset;
    return layout.position_of(frame) == position;
  }));

  layout.line_at =
      reinterpret_cast<decltype(layout.line_at)>(dlsym(RTLD_DEFAULT, "PyCode_Addr2Line"));
  if (layout.line_at == nullptr ||
      layout.line_at(code.ptr(), position) != nb::cast<int>(object.attr("f_lineno"))) {
    throw not_found{};
  }
  return layout;
}

/// The statements before the call give it a position that no other field is likely to equal.
constexpr char const* probe = R"(
def inner():
    a = b = c = d = e = f = g = h = i = j = k = l = m = n = o = p = q = r = s = 0
    return look(), 0
def outer():
    return inner(), 0
outer()
)";

}  // namespace

std::optional<frame_layout> frame_layout::measure() {
  std::optional<frame_layout> found;
  void const* const stack_top = __builtin_frame_address(0);
  nb::dict const names;
  names["look"] = nb::cpp_function([&] {
    try {
      found = layout_of(reinterpret_cast<PyObject*>(PyEval_GetFrame()), stack_top);
    } catch (not_found const&) {
      found.reset();
    }
  });
  nb::module_::import_("builtins").attr("exec")(probe, names);
  PyDict_Clear(names.ptr());
  return found;
}

}  // namespace millpond::python
