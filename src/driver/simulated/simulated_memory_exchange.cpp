#include "core/immortal.hpp"
#include "driver/memory_exchange.hpp"
#include "driver/simulated/machine.hpp"

#include <millpond/core/units.hpp>

#include <cstring>

namespace millpond::detail::simulated {
namespace {

/// All memory here is pages of one file, so it travels as that file and an offset. The clocks of
/// one process know nothing of another's work.
class simulated_memory_exchange final : public memory_exchange {
 public:
  std::optional<exported_memory> export_at(address at) override {
    session const call{"export_at", 0};
    region* const found = call->addresses.find(at);
    if (found == nullptr ||
        (found->kind != memory_kind::mapped && found->kind != memory_kind::device)) {
      return std::nullopt;
    }
    call->bytes.expose(*found);
    // A small allocation lies within a page, which is aligned both in the file and in memory.
    page_handle const page = align_down(found->physical, page_granularity);
    physical_memory::page const& shared = *call->pages.find(page);
    exported_memory exported{align_down(found->begin, page_granularity), shared.bytes};
    std::memcpy(exported.token.data(), &shared.offset, sizeof shared.offset);
    exported.file = duplicate_file(shared.file);
    return exported;
  }

  page_handle import_page(int device, exported_memory const& page) override {
    session const call{"import_page", device};
    std::uint64_t offset = 0;
    std::memcpy(&offset, page.token.data(), sizeof offset);
    page_handle const imported = call->pages.adopt(device, page.bytes, page.file, offset);
    ++call->live.pages;
    return imported;
  }

  address open_allocation(int /*device*/, exported_memory const& /*allocation*/) override {
    fail(error::invalid_value, "the memory of a real GPU cannot be opened");
  }

  void close_allocation(int /*device*/, address /*begin*/) override {
    fail(error::invalid_value, "no allocation was opened");
  }
};

}  // namespace

template <>
memory_exchange& facet<memory_exchange>() {
  return immortal<simulated_memory_exchange>();
}

}  // namespace millpond::detail::simulated
