#include "config/description.hpp"

#include "core/description/option_reader.hpp"
#include "core/description/text_cursor.hpp"
#include "core/format.hpp"

#include <millpond/config/make_resource.hpp>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace millpond::detail {
namespace {

bool belongs_in(stack_form form, layer_entry const& entry) {
  return form == stack_form::whole || entry.role == layer_role::adaptor ||
         (form == stack_form::over_upstream && entry.role == layer_role::pool);
}

std::string layer_choices(stack_form form) {
  std::vector<std::string> names;
  for (layer_entry const& entry : named_layer::all_entries()) {
    if (belongs_in(form, entry)) names.emplace_back(entry.name);
  }
  return "the choices are " + absl::StrJoin(names, ", ");
}

/// A recursive descent parser. The registry gives each layer's options.
class parser {
 public:
  parser(std::string_view text, std::string_view origin)
      : cursor_{within_limit(text, origin), origin} {}

  stack_plan read_all(stack_form form) {
    stack_plan plan = read_stack(form, 0);
    if (!cursor_.at_end()) cursor_.fail_expecting("\"|\" or the end");
    return plan;
  }

  /// The text of each device's stack.
  std::vector<std::string_view> read_by_device(int device_count) {
    std::vector<std::string_view> stacks(static_cast<std::size_t>(device_count));
    std::string_view for_the_rest;
    while (!cursor_.at_end()) {
      std::size_t const start = cursor_.position();
      std::vector<std::size_t> const devices = read_devices(stacks);
      if (devices.empty() && !for_the_rest.empty()) {
        cursor_.fail_at(start, "only one stack may name no device, and this is the second");
      }
      std::size_t const begin = cursor_.position();
      layer_count_ = 0;
      read_stack(stack_form::whole, 0);
      std::string_view const stack = cursor_.read_since(begin);
      if (devices.empty()) for_the_rest = stack;
      for (std::size_t const device : devices) stacks[device] = stack;
      if (!cursor_.take(';') && !cursor_.at_end()) {
        cursor_.fail_expecting("\"|\", \";\" or the end");
      }
    }
    std::ranges::replace(stacks, std::string_view{}, for_the_rest.empty() ? "pool" : for_the_rest);
    return stacks;
  }

 private:
  static std::string_view within_limit(std::string_view text, std::string_view origin) {
    if (text.size() <= max_description_bytes) return text;
    throw std::invalid_argument{formatted("bad %s: it has %d bytes, and the limit is %d", origin,
                                          text.size(), max_description_bytes)};
  }

  /// Reads "0, 2-3:" if a digit comes next. `stacks` holds those that devices have already.
  std::vector<std::size_t> read_devices(std::vector<std::string_view> const& stacks) {
    std::vector<std::size_t> devices;
    if (!cursor_.at_one_of(digits)) return devices;
    do {
      std::size_t const start = cursor_.position();
      std::size_t const first = read_device(stacks.size());
      std::size_t const last = cursor_.take('-') ? read_device(stacks.size()) : first;
      if (last < first) cursor_.fail_at(start, "a range of devices goes from low to high");
      for (std::size_t device = first; device <= last; ++device) {
        if (!stacks[device].empty() || std::ranges::count(devices, device) != 0) {
          cursor_.fail_at(start, formatted("device %d is named twice", device));
        }
        devices.push_back(device);
      }
    } while (cursor_.take(','));
    if (!cursor_.take(':')) cursor_.fail_expecting("\":\" between the devices and their stack");
    return devices;
  }

  std::size_t read_device(std::size_t device_count) {
    std::size_t const start = cursor_.position();
    std::string_view const number = cursor_.take_run_of(digits);
    if (number.empty()) cursor_.fail_expecting("the number of a device");
    std::size_t device = 0;
    if (!absl::SimpleAtoi(std::string{number}, &device) || device >= device_count) {
      cursor_.fail_at(start, formatted("there is no such device: this process sees %d, numbered "
                                       "from 0",
                                       device_count));
    }
    return device;
  }

  stack_plan read_stack(stack_form form, std::size_t depth) {
    if (depth > max_description_depth) {
      cursor_.fail_at(cursor_.position(),
                      formatted("stacks nest deeper than the limit of %d", max_description_depth));
    }
    for (std::string_view const pair : {"()", "\"\"", "''"}) {
      if (!cursor_.take(pair.front())) continue;
      stack_plan plan = read_layers(form, depth);
      if (!cursor_.take(pair.back())) {
        cursor_.fail_expecting(formatted("\"|\" or a closing %c", pair.back()));
      }
      return plan;
    }
    return read_layers(form, depth);
  }

  stack_plan read_layers(stack_form form, std::size_t depth) {
    stack_plan plan;
    for (;;) {
      std::size_t const start = cursor_.position();
      planned_layer const& layer = plan.layers.emplace_back(read_layer(form, depth));
      layer_entry const& entry = *layer.entry;
      for (auto const& option : layer.stack_options) narrow(plan, option.plan.access, start);
      if (!cursor_.take('|')) {
        if (form == stack_form::whole) {
          // The upstream that is left out stands in the stack's name, which must be readable too.
          if (entry.role != layer_role::upstream) count_layer();
          narrow(plan,
                 entry.access != nullptr ? entry.access(layer.options) : memory_access::device,
                 start);
        }
        return plan;
      }
      if (entry.role == layer_role::upstream) {
        cursor_.fail_at(start, formatted("%s is an upstream, so it comes last: layers go "
                                         "from the outermost in",
                                         entry.name));
      }
    }
  }

  void narrow(stack_plan& plan, memory_access access, std::size_t position) const {
    if (!provides(plan.access, access) && !provides(access, plan.access)) {
      cursor_.fail_at(position,
                      "the stack mixes memory that only the host reaches with memory "
                      "that only the device does");
    }
    if (provides(plan.access, access)) plan.access = access;
  }

  void count_layer() {
    if (++layer_count_ <= max_description_layers) return;
    cursor_.fail_at(cursor_.position(),
                    formatted("more layers than the limit of %d", max_description_layers));
  }

  planned_layer read_layer(stack_form form, std::size_t depth) {
    std::size_t const start = cursor_.position();
    count_layer();
    planned_layer layer{.entry = &read_layer_name(form)};
    layer_entry const& entry = *layer.entry;
    layer.options =
        read_options(cursor_, start, entry.name, entry.options, [&](auto const& option) {
          layer.stack_options.push_back({option.name, read_stack(stack_form::whole, depth + 1)});
        });
    layer_options checked = layer.options;
    for (auto const& option : layer.stack_options) checked.add(option.name, layer_share{});
    try {
      if (entry.check != nullptr) entry.check(checked);
    } catch (std::invalid_argument const& error) {
      cursor_.fail_at(start, error.what());
    }
    return layer;
  }

  layer_entry const& read_layer_name(stack_form form) {
    std::size_t const start = cursor_.position();
    std::string const name = cursor_.take_name();
    if (name.empty()) cursor_.fail_expecting("a layer; " + layer_choices(form));
    auto const& entries = named_layer::all_entries();
    auto const entry = std::ranges::find(entries, name, &layer_entry::name);
    if (entry != entries.end() && belongs_in(form, *entry)) return *entry;
    char const* problem = "is no layer";
    if (entry != entries.end()) {
      problem = form == stack_form::adaptors_only ? "is not an adaptor"
                                                  : "is an upstream, and one was given already";
    }
    cursor_.fail_at(start, formatted("\"%s\" %s; %s", name, problem, layer_choices(form)));
  }

  static constexpr std::string_view digits = "0123456789";

  text_cursor cursor_;
  std::size_t layer_count_ = 0;
};

}  // namespace

std::optional<std::string_view> stack_plan::implied_upstream() const {
  layer_entry const& innermost = *layers.back().entry;
  if (innermost.role == layer_role::upstream) return std::nullopt;
  return innermost.default_upstream != nullptr ? innermost.default_upstream() : "cuda";
}

stack_plan parse_description(std::string_view text, stack_form form, std::string_view origin) {
  return parser{text, origin}.read_all(form);
}

std::string_view description_for_device(std::string_view text, int device, int device_count,
                                        std::string_view origin) {
  return parser{text, origin}.read_by_device(device_count).at(static_cast<std::size_t>(device));
}

}  // namespace millpond::detail
