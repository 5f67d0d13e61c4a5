#include "command/output/findings.hpp"
#include "command/output/table.hpp"
#include "command/output/words.hpp"

#include <absl/strings/str_cat.h>

#include <array>

namespace millpond::command {

std::string as_text(setup const& found) {
  table settings{"ll"};
  settings.add({"millpond", MILLPOND_VERSION}).add({"runs on", found.device.describe()});
  for (setting const& each : found.environment)
    settings.add({each.name, each.value.empty() ? "(not set)" : printable(each.value)});
  table devices{"rlrrl"};
  devices.add({"device", "name", "memory", "free", "stack"});
  for (device_setup const& each : found.devices) {
    devices.add({std::to_string(each.id), each.name, format_bytes(each.total_bytes),
                 format_bytes(each.free_bytes), printable(each.stack)});
  }
  return settings.text() + "\n" + devices.text();
}

std::string as_text(std::vector<layer_summary> const& layers) {
  constexpr std::array titles{"Upstreams: where memory comes from", "Pools: what divides it",
                              "Adaptors: what watches or steers it"};
  std::string text =
      "A stack lists layers from the outermost in, with their options in brackets:\n"
      "  tracking | limiting(8GiB) | pool(max=50%) | cuda\n";
  for (std::size_t role = 0; role < titles.size(); ++role) {
    table rows{"ll"};
    for (layer_summary const& layer : layers) {
      if (static_cast<std::size_t>(layer.role) != role) continue;
      rows.add({layer.name, layer.summary});
      for (option_summary const& option : layer.options) {
        rows.add({absl::StrCat("  ", option.name, option.value.empty() ? "" : "=", option.value),
                  absl::StrCat("  ", option.help, option.required ? " (required)" : "")});
      }
    }
    absl::StrAppend(&text, "\n", titles[role], "\n", rows.text("  "));
  }
  return text;
}

}  // namespace millpond::command
