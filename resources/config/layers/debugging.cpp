#include "config/layer_registry.hpp"

#include <millpond/adaptors/failing_adaptor.hpp>
#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/adaptors/tracking_adaptor.hpp>

namespace millpond::detail {
namespace {

layer_family const family{[] {
  return std::vector<layer_entry>{
      {.name = "tracking",
       .role = layer_role::adaptor,
       .summary = "Keeps each outstanding allocation, and reports leaks at exit.",
       .options = {{"stacks", option_kind::flag, "Keep the call stack of each allocation."},
                   {"quiet", option_kind::flag, "Do not report what is left at the end."}},
       .make =
           [](layer_request const& request) {
             return make_tracking_layer(
                 request.below, {.stacks = request.flag("stacks"), .quiet = request.flag("quiet")});
           }},
      {.name = "guard",
       .role = layer_role::adaptor,
       .summary = "Reports overruns, writes after free and bad frees, with call stacks.",
       .options = {{"quarantine", option_kind::size,
                    "Freed memory held back to catch late writes (256MiB)."}},
       .make =
           [](layer_request const& request) {
             return make_guard_layer(
                 request.below, {request.size("quarantine").value_or(guard_options{}.quarantine)});
           }},
      {.name = "failing",
       .role = layer_role::adaptor,
       .summary = "Fails one allocation, to test how a program handles running out of memory.",
       .options = {{"nth", option_kind::count, "Which one, counting from 1; 0 for none.", true}},
       .make = [](layer_request const& request) {
         return make_failing_layer(request.below, *request.count("nth"));
       }}};
}};

}  // namespace
}  // namespace millpond::detail
