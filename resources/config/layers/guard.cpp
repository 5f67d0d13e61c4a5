#include "core/description/layer_registry.hpp"

#include <millpond/adaptors/guard_adaptor.hpp>

namespace millpond::detail {
namespace {

named_layer const named{[] {
  return layer_entry{
      .name = "guard",
      .summary = "Reports overruns, writes after free and bad frees, with call stacks.",
      .options = {{"quarantine", option_kind::size,
                   "Freed memory held back to catch late writes (256MiB)."}},
      .make = [](layer_request const& request) {
        return make_guard_layer(request.below,
                                {request.size("quarantine").value_or(guard_options{}.quarantine)});
      }};
}};

}  // namespace
}  // namespace millpond::detail
