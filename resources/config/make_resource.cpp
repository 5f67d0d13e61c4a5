#include "config/description.hpp"
#include "core/description/option_reader.hpp"
#include "core/format.hpp"

#include <millpond/config/layer_list.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <stdexcept>

namespace millpond {
namespace detail {
namespace {

char const* who_reaches(memory_access access) {
  if (access == memory_access::host_device) return "both the host and the device";
  return access == memory_access::host ? "the host" : "the device";
}

layer_share build_on(std::optional<int> device, stack_plan const& plan, memory_access needed,
                     layer_share upstream) {
  std::optional<scoped_device> current;
  if (device) current.emplace(*device);
  return build_stack(plan, needed, std::move(upstream));
}

}  // namespace

layer_share build_stack(stack_plan const& plan, memory_access needed, layer_share upstream) {
  if (!provides(plan.access, needed)) {
    throw std::invalid_argument{
        detail::formatted("only %s can reach the memory of this stack, and %s must",
                          who_reaches(plan.access), who_reaches(needed))};
  }
  if (auto const implied = upstream ? std::nullopt : plan.implied_upstream()) {
    upstream = make_stack(*implied, needed, std::nullopt);
  }
  for (std::size_t left = plan.layers.size(); left != 0; --left) {
    planned_layer const& layer = plan.layers[left - 1];
    layer_request request{layer.options, std::move(upstream)};
    for (auto const& [name, stack] : layer.stack_options) {
      request.add(name, build_stack(stack, needed));
    }
    upstream = layer.entry->make(request);
  }
  return upstream;
}

layer_share make_stack(std::string_view description, memory_access needed,
                       std::optional<int> device) {
  return build_on(device, parse_description(description, stack_form::whole), needed, {});
}

layer_share make_stack(std::string_view description, memory_access needed,
                       layer_share const& upstream) {
  std::optional<int> device;
  if (upstream->device() != any_device) device = upstream->device();
  return build_on(device, parse_description(description, stack_form::over_upstream), needed,
                  upstream);
}

}  // namespace detail

std::vector<layer_summary> list_layers() {
  std::vector<layer_summary> layers;
  for (detail::layer_entry const& entry : detail::named_layer::all_entries()) {
    layers.push_back({std::string{entry.name}, entry.role, std::string{entry.summary}});
    for (detail::option_spec const& option : entry.options) {
      layers.back().options.push_back({std::string{option.name}, detail::placeholder_of(option),
                                       std::string{option.help}, option.required});
    }
  }
  return layers;
}

memory_access check_description(std::string_view description) {
  return detail::parse_description(description, detail::stack_form::whole).access;
}

}  // namespace millpond
