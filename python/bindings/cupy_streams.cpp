#include "bindings/cupy_streams.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace millpond::python {

cupy_streams::cupy_streams(nb::object glue)
    : glue_{std::move(glue)}, get_current_{glue_.attr("get_current_stream")} {}

nb::object cupy_streams::current(int device) {
  nb::object const number = checked(PyLong_FromLong(device));
  nb::object const theirs =
      checked(PyObject_CallFunctionObjArgs(get_current_.ptr(), number.ptr(), nullptr));
  auto const known = adopted_.find(theirs.ptr());
  return known != adopted_.end() ? known->second : adopt(theirs);
}

nb::object cupy_streams::adopt(nb::object const& theirs) {
  if (adopted_.size() >= sweep_at_) sweep();
  stream_ref const raw = stream_at(nb::cast<std::uintptr_t>(glue_.attr("handle_of")(theirs)));
  nb::object const ours = nb::cast(
      !raw.is_default() && nb::cast<bool>(glue_.attr("owns_handle")(theirs))
          ? held_stream{without_gil([&] { return stream::vouch_for(raw); }), theirs}
          : held_stream{raw, theirs,
                        !raw.is_default() && nb::isinstance(theirs, glue_.attr("ExternalStream"))});
  return adopted_.try_emplace(theirs.ptr(), ours).first->second;
}

/// Forgets the streams that only we refer to. They are dropped last, as that lets other threads
/// run.
void cupy_streams::sweep() {
  std::vector<nb::object> unused;
  absl::erase_if(adopted_, [&](auto const& entry) {
    if (Py_REFCNT(entry.first) != 1 || Py_REFCNT(entry.second.ptr()) != 1) return false;
    unused.push_back(entry.second);
    return true;
  });
  sweep_at_ = std::max(least_sweep, 2 * adopted_.size());
}

}  // namespace millpond::python
