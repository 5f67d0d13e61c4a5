#include "config/layer_registry.hpp"

#include <millpond/adaptors/aligned_adaptor.hpp>
#include <millpond/adaptors/fallback_adaptor.hpp>
#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/prefetch_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/adaptors/thread_safe_adaptor.hpp>

namespace millpond::detail {
namespace {

std::vector<layer_entry> adaptors() {
  return {
      {.name = "statistics",
       .role = layer_role::adaptor,
       .summary = "Counts the current, peak and total bytes and blocks",
       .make = [](layer_request const& given) { return statistics_layer::make(given.below); }},
      {.name = "limiting",
       .role = layer_role::adaptor,
       .summary = "Refuses a request that would take the live bytes past a limit",
       .options = {{"limit", option_kind::amount, "the most bytes that may be live", true}},
       .make =
           [](layer_request const& given) {
             return limiting_layer::make(given.below, *given.amount("limit"));
           }},
      {.name = "fallback",
       .role = layer_role::adaptor,
       .summary = "Turns to a second stack when its upstream is full",
       .options = {{"to", option_kind::stack, "the second stack, such as (pool | managed)", true}},
       .make =
           [](layer_request const& given) {
             return fallback_layer::make(given.below, given.all<layer_share>("to").front());
           }},
      {.name = "aligned",
       .role = layer_role::adaptor,
       .summary = "Gives every block at least an alignment",
       .options = {{"alignment", option_kind::size, "a power of two", true},
                   {"threshold", option_kind::size, "smaller blocks are left as they are"}},
       .check = [](layer_options const& given) { check_alignment(*given.size("alignment")); },
       .make =
           [](layer_request const& given) {
             return aligned_layer::make(
                 given.below, {*given.size("alignment"), given.size("threshold").value_or(0)});
           }},
      {.name = "prefetch",
       .role = layer_role::adaptor,
       .summary = "Moves each new block of managed or system memory to the device",
       .options = {{"to_host", option_kind::flag, "to the host instead"},
                   {"read_mostly", option_kind::flag, "advises that each reader keep a copy"},
                   {"preferred_location", option_kind::flag, "advises that it stay there"},
                   {"accessed_by", option_kind::flag, "keeps it mapped there, wherever it is"}},
       .make =
           [](layer_request const& given) {
             return prefetch_layer::make(
                 given.below, {given.flag("to_host"), given.flag("read_mostly"),
                               given.flag("preferred_location"), given.flag("accessed_by")});
           }},
      {.name = "thread_safe",
       .role = layer_role::adaptor,
       .summary = "Lets one thread at a time into a resource of your own",
       .make = [](layer_request const& given) { return thread_safe_layer::make(given.below); }},
  };
}

layer_family const family{adaptors};

}  // namespace
}  // namespace millpond::detail
