// CuPy's allocator. It needs none of CuPy's headers, so one build serves any version.

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/cupy_blocks.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <array>
#include <cstddef>
#include <optional>

namespace millpond::python {
namespace {

/// `cupy.cuda.BaseMemory`, as its public declaration lays it out.
struct base_memory {
  PyObject object;
  std::uintptr_t ptr;
  std::size_t size;
  int device_id;
};

/// A subclass of that. An `UnownedMemory` with an owner would make arrays slower to create than
/// with CuPy's pool.
struct memory_object {
  base_memory base;
  std::optional<cupy_block> block;
};

memory_object& memory_in(nb::handle object) {
  return *reinterpret_cast<memory_object*>(object.ptr());
}

void check_layout(nb::handle base) {
  nb::object const probe = base();
  probe.attr("ptr") = 1;
  probe.attr("size") = 2;
  probe.attr("device_id") = 3;
  auto const& seen = *reinterpret_cast<base_memory const*>(probe.ptr());
  if (nb::cast<std::size_t>(base.attr("__basicsize__")) != sizeof seen ||
      PyType_IS_GC(Py_TYPE(probe.ptr())) || seen.ptr != 1 || seen.size != 2 ||
      seen.device_id != 3) {
    throw nb::import_error("millpond does not know the BaseMemory of this version of CuPy");
  }
}

void finalize(PyObject* object) { memory_in(object).block.reset(); }

nb::object make_memory_type(nb::handle base) {
  check_layout(base);
  std::array slots{PyType_Slot{Py_tp_finalize, reinterpret_cast<void*>(&finalize)}, PyType_Slot{}};
  PyType_Spec spec{.name = "millpond.cupy.Memory",
                   .basicsize = sizeof(memory_object),
                   .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   .slots = slots.data()};
  return checked(PyType_FromSpecWithBases(&spec, base.ptr()));
}

class cupy_allocator {
 public:
  explicit cupy_allocator(nb::object const& glue)
      : state_{glue},
        memory_type_{make_memory_type(glue.attr("BaseMemory"))},
        pointer_type_{glue.attr("MemoryPointer")},
        refuse_{glue.attr("refuse")} {}

  nb::object allocate(std::size_t size) {
    nb::object const object =
        checked(PyObject_New(PyObject, reinterpret_cast<PyTypeObject*>(memory_type_.ptr())));
    memory_object& memory = memory_in(object);
    cupy_block const& block = fill(*new (&memory.block) std::optional<cupy_block>, size);
    memory.base.ptr = address_of(block.data());
    memory.base.size = block.size();
    memory.base.device_id = block.device();
    nb::object const arguments = checked(PyTuple_Pack(2, object.ptr(), no_offset_.ptr()));
    return checked(PyObject_Call(pointer_type_.ptr(), arguments.ptr(), nullptr));
  }

  [[nodiscard]] cupy_state& state() noexcept { return state_; }
  [[nodiscard]] cupy_state::account& account() { return state_.account_of(current_device()); }

 private:
  /// As with CuPy's own pool, arrays that only a cycle refers to are collected before it fails.
  cupy_block& fill(std::optional<cupy_block>& block, std::size_t size) {
    for (bool collected = false;; collected = true) {
      try {
        return block.emplace(state_, size);
      } catch (out_of_memory const& error) {
        if (collected) {
          shortage const& facts = error.facts();
          refuse_(size, facts.live.value_or(0), facts.cap.value_or(0), error.what());
          throw;
        }
      }
      nb::module_::import_("gc").attr("collect")();
    }
  }

  cupy_state state_;
  nb::object memory_type_;
  nb::object pointer_type_;
  nb::object refuse_;
  nb::int_ no_offset_{0};
};

}  // namespace

void bind_cupy(nb::module_& module) {
  nb::class_<cupy_allocator>(module, "CupyAllocator")
      .def_static(
          "make",
          // Never freed: an array may outlive every module.
          [](nb::object const& glue) { return new cupy_allocator{glue}; }, nb::rv_policy::reference)
      .def("function",
           [](cupy_allocator* self) {
             return nb::cpp_function([self](std::size_t size) { return self->allocate(size); },
                                     nb::name("millpond_allocator"));
           })
      .def("share_between_streams",
           [](cupy_allocator& self, bool shares) { self.state().shares_between_streams = shares; })
      .def("used_bytes", [](cupy_allocator& self) { return self.account().used; })
      .def("set_limit",
           [](cupy_allocator& self, std::size_t limit) { self.account().limit = limit; });
}

}  // namespace millpond::python
