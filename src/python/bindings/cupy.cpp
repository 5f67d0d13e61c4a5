// CuPy's allocator. It reaches CuPy through Python objects alone, so one build serves any version.

#include "bindings/bindings.hpp"
#include "bindings/stream.hpp"
#include "core/address.hpp"
#include "core/reporting.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace millpond::python {
namespace {

/// What it needs of CuPy, and the streams that it has met. The GIL guards it.
class cupy_state {
 public:
  explicit cupy_state(nb::object glue)
      : glue_{std::move(glue)}, current_stream_{glue_.attr("get_current_stream")} {}

  [[nodiscard]] nb::object current_stream(int device) const { return current_stream_(device); }

  /// Our `Stream` for one of CuPy's, which keeps that alive.
  [[nodiscard]] nb::object adopt(nb::object const& theirs) {
    if (auto const known = streams_.find(theirs.ptr()); known != streams_.end())
      return known->second;
    if (streams_.size() >= sweep_at_) sweep();
    stream_ref const raw = stream_at(nb::cast<std::uintptr_t>(glue_.attr("handle_of")(theirs)));
    nb::object const ours =
        nb::cast(!raw.is_default() && nb::cast<bool>(glue_.attr("owns_handle")(theirs))
                     ? held_stream{without_gil([&] { return stream::vouch_for(raw); }), theirs}
                     : held_stream{raw, theirs});
    return streams_.try_emplace(theirs.ptr(), ours).first->second;
  }

  [[nodiscard]] nb::object const& glue() const noexcept { return glue_; }

 private:
  static constexpr std::size_t least_sweep = 8;

  /// Forgets the streams that only we refer to. Dropping one lets other threads run.
  void sweep() {
    decltype(streams_) unused;
    for (auto next = streams_.begin(); next != streams_.end();) {
      auto const entry = next++;
      if (Py_REFCNT(entry->first) == 1 && Py_REFCNT(entry->second.ptr()) == 1) {
        unused.insert(streams_.extract(entry));
      }
    }
    sweep_at_ = std::max(least_sweep, 2 * streams_.size());
  }

  nb::object glue_;
  nb::object current_stream_;
  std::unordered_map<PyObject*, nb::object> streams_;
  std::size_t sweep_at_ = least_sweep;
};

stream_ref ref_of(nb::handle ours) { return nb::inst_ptr<held_stream>(ours)->ref(); }

/// The owner of one array's memory.
class cupy_block {
 public:
  cupy_block(cupy_state& cupy, int device, std::size_t size)
      : cupy_{&cupy},
        device_{device},
        stream_{cupy.adopt(cupy.current_stream(device))},
        bytes_{without_gil([&, on = ref_of(stream_)] {
          return device_buffer{size, on, per_device_resource(device)};
        })} {}
  cupy_block(cupy_block const&) = delete;
  cupy_block& operator=(cupy_block const&) = delete;

  /// CuPy's own pool never hands a block to another stream, so programs get away with dropping an
  /// array that the current stream is still using. They must here too.
  ~cupy_block() {
    nb::object const current = current_stream_if_any();
    bool const elsewhere = current.is_valid() && !current.is(stream_);
    stream_ref const user = elsewhere ? ref_of(current) : stream_ref::none();
    released_gil const released;
    if (elsewhere) {
      detail::succeeds([&] { bytes_.memory_resource().record_use(bytes_.data(), user); });
    }
    [[maybe_unused]] device_buffer const freed = std::move(bytes_);
  }

  [[nodiscard]] std::uintptr_t address() const noexcept {
    return detail::address_of(bytes_.data());
  }

 private:
  [[nodiscard]] nb::object current_stream_if_any() const noexcept {
    nb::object current;
    if (Py_IsInitialized() == 0) return current;
    nb::error_scope const pending;
    detail::succeeds([&] { current = cupy_->adopt(cupy_->current_stream(device_)); });
    return current;
  }

  cupy_state* cupy_;
  int device_;
  nb::object stream_;
  device_buffer bytes_;
};

/// As with CuPy's own pool, arrays that only a cycle refers to are collected before it fails.
nb::object make_block(cupy_state& cupy, int device, std::size_t size) {
  nb::object block = nb::inst_alloc(nb::type<cupy_block>());
  for (bool collected = false;; collected = true) {
    try {
      new (nb::inst_ptr<void>(block)) cupy_block{cupy, device, size};
      nb::inst_mark_ready(block);
      return block;
    } catch (out_of_memory const& error) {
      shortage const& facts = error.facts();
      if (collected) {
        cupy.glue().attr("refuse")(size, facts.live.value_or(0), facts.cap.value_or(0),
                                   error.what());
        throw;
      }
    }
    nb::module_::import_("gc").attr("collect")();
  }
}

nb::object make_allocator(nb::object const& glue) {
  // Never freed: an array may outlive every module.
  auto* const cupy = new cupy_state{glue};
  return nb::cpp_function(
      [cupy, memory = nb::object{glue.attr("UnownedMemory")},
       pointer = nb::object{glue.attr("MemoryPointer")}](std::size_t size) {
        int const device = current_device();
        nb::object const block = make_block(*cupy, device, size);
        return pointer(memory(nb::inst_ptr<cupy_block>(block)->address(), size, block, device), 0);
      },
      nb::name("millpond_allocator"));
}

}  // namespace

void bind_cupy(nb::module_& module) {
  nb::class_<cupy_block> const block{module, "CupyBlock"};
  module.def("make_cupy_allocator", &make_allocator);
}

}  // namespace millpond::python
