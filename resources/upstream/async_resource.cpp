#include "core/format.hpp"
#include "driver/driver_pools.hpp"
#include "driver/host_memory.hpp"
#include "driver/peer_registry.hpp"
#include "ordering/fence.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/user_layer.hpp>
#include <millpond/upstream/async_resource.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <limits>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

using pool_owner = std::shared_ptr<CUmemPoolHandle_st>;

class async_source final : public ordered_source {
 public:
  async_source(int device, pool_owner pool, memory_access access)
      : device_{device}, pool_{std::move(pool)}, is_managed_{access != memory_access::device} {
    if (!is_managed_) peer_registry::instance().add_pool(device, pool_.get());
  }
  ~async_source() override { peer_registry::instance().remove_pool(device_, pool_.get()); }

  std::optional<extent> obtain_on(device_stream stream, std::size_t bytes,
                                  std::size_t alignment) override {
    if (bytes > largest_) return std::nullopt;
    return obtain_padded(bytes, alignment, [&](std::size_t size) {
      return pools_.allocate(pool_.get(), stream, size);
    });
  }

  void release_on(device_stream stream, extent const& memory) override {
    pools_.free(pool_.get(), stream, pointer_to(memory.begin));
    attempt([&] {
      bool const is_per_thread = stream_ref{stream.handle}.is_per_thread();
      std::scoped_lock const lock{mutex_};
      last_frees_[is_per_thread ? __builtin_thread_pointer() : stream.handle].renew(stream);
    });
  }

  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    device_stream const service{device_, service_stream(device_)};
    std::optional<extent> const memory = obtain_on(service, bytes, alignment);
    if (!memory) return std::nullopt;
    absl::Cleanup undo = [&] {
      attempt({.report = "undoing an allocation", .retry = true},
              [&] { release_on(service, *memory); });
    };
    active_driver().synchronize(service);
    std::move(undo).Cancel();
    return memory;
  }

  void release(extent& memory) override { release_on({device_, service_stream(device_)}, memory); }

  // The driver gives back a free only once the host has waited for an event behind it. A wait for
  // the device counts only for streams that are gone, whose handles others may have taken.
  void trim() override {
    driver_pool_usage const now = pools_.usage(device_, pool_.get());
    if (now.reserved > now.used) wait_for_device(device_);
    std::unique_lock lock{mutex_};
    auto const fences = std::exchange(last_frees_, {});
    lock.unlock();
    for (auto const& each : fences) each.second.wait_on_host();
    pools_.trim(device_, pool_.get());
  }

  void correct(memory_usage& counted) const override {
    driver_pool_usage const now = pools_.usage(device_, pool_.get());
    counted.reserved = now.reserved;
    counted.peak_reserved = now.peak_reserved;
  }

  void explain(shortage& facts) const override {
    facts.device_free = active_driver().free_memory(device_);
  }

 private:
  driver_pools& pools_ = active<driver_pools>();
  int device_;
  pool_owner pool_;
  bool is_managed_;
  std::mutex mutex_;
  std::map<void const*, fence> last_frees_;  // by handle, or by thread for its own stream
  std::size_t largest_ =
      active_driver().properties(device_).total_memory + (is_managed_ ? host_memory_size() : 0);
};

std::string name_for(async_options const& options, memory_access access) {
  std::vector<std::string> parts;
  if (options.initial_size != memory_amount{}) {
    parts.push_back("initial=" + options.initial_size.describe());
  }
  if (options.release_threshold) {
    parts.push_back("release_threshold=" + options.release_threshold->describe());
  }
  if (options.export_as != export_handle::none) {
    parts.emplace_back(options.export_as == export_handle::fabric ? "export=fabric" : "export=fd");
  }
  if (access != memory_access::device) parts.emplace_back("managed");
  return with_options("async", parts);
}

layer_share layer_over(pool_owner pool, std::string name, int device, memory_access access) {
  auto* const handle = pool.get();
  return layer_share::make<direct_layer<async_layer>>(
      std::move(name), std::make_unique<async_source>(device, std::move(pool), access), device,
      access, handle);
}

}  // namespace

void async_layer::check(async_options const& options, memory_access access) {
  if (access != memory_access::device && options.export_as != export_handle::none) {
    throw std::invalid_argument{"a pool of managed memory cannot be exported"};
  }
}

layer_share async_layer::make(async_options const& options, memory_access access) {
  check(options, access);
  bool const is_managed = access != memory_access::device;
  int const device = device_or_current(options.device);
  std::size_t const total = active_driver().properties(device).total_memory;
  auto* const pool = active<driver_pools>().create(
      device, {is_managed, static_cast<unsigned>(options.export_as),
               options.release_threshold ? options.release_threshold->bytes(total)
                                         : std::numeric_limits<std::size_t>::max()});
  std::string name = name_for(options, access);
  if (pool == nullptr) {
    throw_unsupported(device,
                      absl::StrCat("or its driver has no \"", name, "\": use \"pool\"").c_str());
  }
  pool_owner owner{pool, [device](driver_pool dead) {
                     attempt({.report = "destroying the driver's pool", .retry = true},
                             [&] { active<driver_pools>().destroy(device, dead); });
                   }};
  layer_share made = layer_over(std::move(owner), std::move(name), device, access);
  resource_ref const resource{*made};
  std::size_t const initial = options.initial_size.bytes(total);
  resource.deallocate_sync(resource.allocate_sync(initial), initial);
  return made;
}

layer_share async_layer::borrow(cudaMemPool_t pool, std::optional<int> device,
                                memory_access access) {
  if (pool == nullptr) throw std::invalid_argument{"async_resource was given a null pool"};
  return layer_over({pool_owner{}, pool}, name_for({}, access), device_or_current(device), access);
}

}  // namespace millpond::detail
