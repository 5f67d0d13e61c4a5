#include "diagnostics/loaded_segment.hpp"

#include <link.h>

#include <span>
#include <utility>

namespace millpond::detail {

loaded_segment segment_of(void const* code) noexcept {
  std::pair<void const*, loaded_segment> search{code, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* state) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(state);
        for (auto const& header : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
          loaded_segment const segment{module->dlpi_name, module->dlpi_addr,
                                       module->dlpi_addr + header.p_vaddr, header.p_memsz};
          if (header.p_type == PT_LOAD && segment.holds(wanted)) found = segment;
        }
        return found.path != nullptr ? 1 : 0;
      },
      &search);
  return search.second;
}

}  // namespace millpond::detail
