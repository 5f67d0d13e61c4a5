#include "core/description/layer_registry.hpp"
#include "core/format.hpp"
#include "driver/host_memory.hpp"

#include <millpond/adaptors/prefetch_adaptor.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/user_layer.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/driver/prefetch.hpp>

#include <absl/cleanup/cleanup.h>

namespace millpond::detail {
namespace {

class prefetching_layer final : public prefetch_layer {
 public:
  prefetching_layer(layer_share upstream, prefetch_options options)
      : prefetch_layer{std::move(upstream)}, options_{options} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    void* const block = adaptor_layer::allocate(stream, bytes, alignment);
    absl::Cleanup undo = [&] { upstream().deallocate(stream, block, bytes, alignment); };
    place(stream, block, bytes);
    std::move(undo).Cancel();
    return block;
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    void* const grown = upstream().grow(stream, block, bytes, new_bytes, alignment);
    if (grown != nullptr) {
      attempt({.report = "prefetching a grown block"}, [&] { place(stream, grown, new_bytes); });
    }
    return grown;
  }

  [[nodiscard]] std::string name() const override {
    std::vector<std::string> given;
    if (options_.to_host) given.emplace_back("to_host");
    if (options_.read_mostly) given.emplace_back("read_mostly");
    if (options_.preferred_location) given.emplace_back("preferred_location");
    if (options_.accessed_by) given.emplace_back("accessed_by");
    return with_options("prefetch", given);
  }

 private:
  void place(stream_ref stream, void* block, std::size_t bytes) const {
    int const own = device() == any_device ? current_device() : device();
    int const location = options_.to_host ? host_location : own;
    if (options_.read_mostly) advise(block, bytes, memory_advice::read_mostly, location);
    if (options_.preferred_location)
      advise(block, bytes, memory_advice::preferred_location, location);
    if (options_.accessed_by) advise(block, bytes, memory_advice::accessed_by, location);
    if (!stream.is_none()) {
      prefetch(block, bytes, location, stream);
    } else if (active<host_memory>().migrates(own, block)) {
      stream_ref const service = service_stream(own);
      prefetch(block, bytes, location, service);
      finish_service_work(service);
    }
  }

  prefetch_options options_;
};

named_layer const named{[] {
  return layer_entry{
      .name = "prefetch",
      .summary = "Moves each new block of managed or system memory to the device",
      .options = {{"to_host", option_kind::flag, "to the host instead"},
                  {"read_mostly", option_kind::flag, "advises that each reader keep a copy"},
                  {"preferred_location", option_kind::flag, "advises that it stay there"},
                  {"accessed_by", option_kind::flag, "keeps it mapped there, wherever it is"}},
      .make = [](layer_request const& given) {
        return prefetch_layer::make(given.below,
                                    {given.flag("to_host"), given.flag("read_mostly"),
                                     given.flag("preferred_location"), given.flag("accessed_by")});
      }};
}};

}  // namespace

layer_share prefetch_layer::make(layer_share upstream, prefetch_options options) {
  return layer_share::make<prefetching_layer>(std::move(upstream), options);
}

}  // namespace millpond::detail
