#include "pools/engine/backing/backing.hpp"

#include <absl/strings/str_cat.h>

#include <stdexcept>

namespace millpond::detail {
namespace {

class region_backing final : public backing {
 public:
  region_backing(central_heap& heap, layer* upstream, void* memory, std::size_t bytes)
      : upstream_{upstream}, memory_{memory}, bytes_{bytes} {
    {
      heap_guard const lock{heap};
      heap.records().reserve(2);  // nothing may fail once the memory is taken
    }
    if (upstream_ != nullptr) memory_ = upstream_->allocate(stream_ref::none(), bytes, granule);
    // A reset is noticed only on a device that has been called.
    if (upstream_ == nullptr) static_cast<void>(active_driver().free_memory(heap.device()));
    address const begin = align_up(address_of(memory_), granule);
    usable_ = align_down(address_of(memory_) + bytes, granule) - begin;
    heap_guard const lock{heap};
    first_ = &heap.records().make_region(begin, usable_, large_zone);
    heap.free_list().add(*first_);
    heap.add_reserved(usable_);
    heap.set_cap(usable_);
  }
  ~region_backing() override {
    if (upstream_ != nullptr) upstream_->deallocate(stream_ref::none(), memory_, bytes_, granule);
  }

  [[nodiscard]] std::size_t large_block_size() const noexcept override { return 0; }
  [[nodiscard]] std::size_t headroom() const override { return 0; }
  [[nodiscard]] bool can_shrink() const noexcept override { return false; }
  range* supply(requester& /*call*/, demand const& /*wanted*/, pressure /*level*/) override {
    return nullptr;
  }
  void release_idle(requester& /*call*/) override {}
  void validate() const override { validate_region(*first_, usable_); }

 private:
  layer* upstream_;
  void* memory_;
  std::size_t bytes_;
  std::size_t usable_;
  range* first_;
};

}  // namespace

std::unique_ptr<backing> make_region_backing(central_heap& heap, layer* upstream, void* memory,
                                             std::size_t bytes) {
  if (upstream == nullptr && memory == nullptr) {
    throw std::invalid_argument{"an arena's memory must not be null"};
  }
  if (bytes > max_request ||
      align_up(address_of(memory), granule) + granule > address_of(memory) + bytes) {
    throw std::invalid_argument{absl::StrCat("an arena needs from one aligned block of ", granule,
                                             " bytes to ", format_bytes(max_request), ", not ",
                                             bytes, " bytes")};
  }
  return std::make_unique<region_backing>(heap, upstream, memory,
                                          upstream != nullptr ? align_up(bytes, granule) : bytes);
}

}  // namespace millpond::detail
