#include "bindings/cupy_blocks.hpp"

#include "bindings/stream.hpp"
#include "bindings/unordered_free.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/driver/peer_access.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace millpond::python {
namespace {

/// As in CuPy's own pool. Textures need this alignment.
constexpr std::size_t block_step = 512;

/// As CuPy's own pool does, gives back what is idle when growth takes it past the limit. Returns
/// the reserved bytes.
std::size_t trim_past_limit(resource_ref resource, cupy_state::account const& account) {
  memory_usage const usage = resource.usage();
  if (usage.reserved <= account.reserved_seen || account.used + usage.idle() <= account.limit) {
    return usage.reserved;
  }
  resource.trim();
  return resource.usage().reserved;
}

}  // namespace

cupy_state::cupy_state(nb::object glue)
    : glue_{std::move(glue)},
      get_current_{glue_.attr("get_current_stream")},
      stream_type_{glue_.attr("Stream")},
      default_stream_{stream_at(nb::cast<std::uintptr_t>(glue_.attr("default_stream")))} {}

cupy_state::account& cupy_state::account_of(int device) {
  if (auto const found = accounts_.find(device); found != accounts_.end()) return found->second;
  without_gil([&] { detail::open_pages_to_peers(device); });
  auto const limit = nb::cast<std::size_t>(glue_.attr("get_limit")());
  return accounts_.try_emplace(device, account{.limit = limit}).first->second;
}

cupy_state::current_stream cupy_state::current(int device) const {
  nb::object object = checked(PyObject_CallFunctionObjArgs(
      get_current_.ptr(), checked(PyLong_FromLong(device)).ptr(), nullptr));
  auto const handle = nb::cast<std::uintptr_t>(nb::getattr(object, ptr_name_));
  return {std::move(object), handle != 0 ? stream_at(handle) : default_stream_};
}

bool cupy_state::is_alive(current_stream const& stream) const {
  return stream.handle.is_default() ||
         (stream.object.type().is(stream_type_) &&
          nb::getattr(stream.object, foreign_name_, nb::none()).is_none());
}

cupy_block::cupy_block(cupy_state& state, std::size_t size)
    : state_{&state},
      device_{current_device()},
      account_{&state.account_of(device_)},
      // A size that would overflow is passed on unrounded, to be refused.
      size_{std::max(size, align_up(size, block_step))} {
  cupy_state::current_stream current = state.current(device_);
  stream_ = current.handle;
  bool const shares = state.shares_between_streams;
  // Another thread's default stream is not the one that this thread would name.
  if (shares && !stream_.is_per_thread() && state.is_alive(current)) {
    stream_owner_ = std::move(current.object);
  }

  if (account_->limit != 0 && size_ > account_->limit - std::min(account_->limit, account_->used)) {
    throw out_of_memory{{.stack = "CuPy's memory pool",
                         .requested = size_,
                         .live = account_->used,
                         .cap = account_->limit}};
  }
  account_->used += size_;
  cupy_state::account const account = *account_;
  std::size_t reserved = account.reserved_seen;
  try {
    released_gil const released;
    any_resource const resource = per_device_resource(device_);
    if (!shares) {
      auto found = state.streams.find(stream_, device_);
      keeper_ = std::move(found.stream);
      is_captured_ = found.may_be_capturing;
    }
    data_ = resource.allocate(keeper_ ? keeper_->attached() : stream_, size_, block_step);
    resource_ = resource.share();
    if (account.limit != 0) detail::attempt([&] { reserved = trim_past_limit(resource, account); });
  } catch (...) {
    account_->used -= size_;
    throw;
  }
  account_->reserved_seen = reserved;
}

cupy_block::~cupy_block() {
  account_->used -= size_;
  std::optional<stream_ref> current;
  if (Py_IsInitialized() != 0) {
    std::optional<nb::error_scope> pending;
    if (PyErr_Occurred() != nullptr) pending.emplace();
    detail::attempt([&] {
      cupy_state::current_stream const now = state_->current(device_);
      // A graph's temporaries are reused only if their frees are seen to be in its capture.
      if (state_->is_alive(now) || (is_captured_ && now.handle == stream_)) current = now.handle;
    });
  }
  released_gil const released;
  deallocate(current);
}

void cupy_block::deallocate(std::optional<stream_ref> current) noexcept {
  any_resource const resource{std::move(resource_)};
  auto const free_on = [&](stream_ref stream) {
    resource.deallocate(stream, data_, size_, block_step);
  };
  bool const is_current = current == stream_;
  if (current && !is_current && !current->is_legacy()) {
    // A block that is dropped in a capture stays with the graph, whose launches may read it.
    detail::attempt([&] {
      if (state_->streams.find(*current, device_).may_be_capturing) {
        resource.record_use(data_, *current);
      }
    });
  }
  if (keeper_) return free_on(is_current ? keeper_->attached() : keeper_->detached());
  if (stream_owner_.is_valid()) return free_on(stream_);
  free_behind_all_work(device_, free_on);
}

}  // namespace millpond::python
