// CuPy's allocator. It needs none of CuPy's headers, so one build serves any version.

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/cupy_streams.hpp"
#include "bindings/unordered_free.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>

namespace millpond::python {
namespace {

/// As in CuPy's own pool. Textures need this alignment.
constexpr std::size_t block_step = 512;

class cupy_block {
 public:
  cupy_block(cupy_streams& streams, std::size_t size)
      : streams_{&streams}, device_{current_device()}, stream_{streams.current(device_)} {
    stream_ref const stream = cupy_streams::ref_of(stream_);
    released_gil const released;
    // A size that would overflow is passed on unrounded, to be refused.
    bytes_.emplace(std::max(size, align_up(size, block_step)), block_step, stream);
  }
  cupy_block(cupy_block const&) = delete;
  cupy_block& operator=(cupy_block const&) = delete;

  /// CuPy's own pool never hands a block to another stream, so programs can drop an array that the
  /// current stream is still using. That must stay safe here.
  ~cupy_block() {
    nb::object const current = current_stream_if_any();
    if (!current.is(stream_) && cupy_streams::may_dangle(stream_)) [[unlikely]] {
      without_gil([&] { free_behind_all_work(std::move(*bytes_)); });
      return;
    }
    bool const elsewhere = current.is_valid() && !current.is(stream_);
    stream_ref const user = elsewhere ? cupy_streams::ref_of(current) : stream_ref::none();
    released_gil const released;
    if (elsewhere) {
      detail::attempt([&] { bytes_->memory_resource().record_use(bytes_->data(), user); });
    }
    bytes_.reset();
  }

  [[nodiscard]] std::uintptr_t address() const { return address_of(bytes_->data()); }
  [[nodiscard]] std::size_t size() const { return bytes_->size(); }
  [[nodiscard]] int device() const noexcept { return device_; }

 private:
  [[nodiscard]] nb::object current_stream_if_any() const noexcept {
    nb::object current;
    if (Py_IsInitialized() == 0) return current;
    std::optional<nb::error_scope> pending;
    if (PyErr_Occurred() != nullptr) pending.emplace();
    detail::attempt([&] { current = streams_->current(device_); });
    return current;
  }

  cupy_streams* streams_;
  int device_;
  nb::object stream_;
  std::optional<device_buffer> bytes_;
};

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
      : streams_{glue},
        memory_type_{make_memory_type(glue.attr("BaseMemory"))},
        pointer_type_{glue.attr("MemoryPointer")},
        refuse_{glue.attr("refuse")} {}

  nb::object allocate(std::size_t size) {
    nb::object const object =
        checked(PyObject_New(PyObject, reinterpret_cast<PyTypeObject*>(memory_type_.ptr())));
    memory_object& memory = memory_in(object);
    cupy_block const& block = fill(*new (&memory.block) std::optional<cupy_block>, size);
    memory.base.ptr = block.address();
    memory.base.size = block.size();
    memory.base.device_id = block.device();
    nb::object const arguments = checked(PyTuple_Pack(2, object.ptr(), no_offset_.ptr()));
    return checked(PyObject_Call(pointer_type_.ptr(), arguments.ptr(), nullptr));
  }

 private:
  /// As with CuPy's own pool, arrays that only a cycle refers to are collected before it fails.
  cupy_block& fill(std::optional<cupy_block>& block, std::size_t size) {
    for (bool collected = false;; collected = true) {
      try {
        return block.emplace(streams_, size);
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

  cupy_streams streams_;
  nb::object memory_type_;
  nb::object pointer_type_;
  nb::object refuse_;
  nb::int_ no_offset_{0};
};

}  // namespace

void bind_cupy(nb::module_& module) {
  module.def("make_cupy_allocator", [](nb::object const& glue) {
    // Never freed: an array may outlive every module.
    auto* const allocator = new cupy_allocator{glue};
    return nb::cpp_function([allocator](std::size_t size) { return allocator->allocate(size); },
                            nb::name("millpond_allocator"));
  });
}

}  // namespace millpond::python
