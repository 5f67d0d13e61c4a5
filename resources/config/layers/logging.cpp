#include "config/layer_registry.hpp"
#include "log/writer/destination.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>

#include <tuple>

namespace millpond::detail {
namespace {

std::string file_of(layer_options const& options) {
  return options.text("file").value_or(default_log_file);
}

layer_family const family{[] {
  return std::vector<layer_entry>{
      {.name = "logging",
       .role = layer_role::adaptor,
       .summary = "Writes each call to a CSV log that can be replayed.",
       .options = {{"file", option_kind::text,
                    "Its name, which may hold {device}, {pid} and {rank}. Left out: "
                    "millpond.{pid}.dev{device}.csv."},
                   {"auto_flush", option_kind::flag, "Write each row before its call returns."}},
       .check =
           [](layer_options const& options) { std::ignore = expand_log_name(file_of(options), 0); },
       .make =
           [](layer_request const& request) {
             return logging_layer::make(request.below, file_of(request),
                                        {.auto_flush = request.flag("auto_flush")});
           }}};
}};

}  // namespace
}  // namespace millpond::detail
