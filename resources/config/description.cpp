#include "config/description.hpp"

#include "config/option_values.hpp"
#include "config/text_cursor.hpp"
#include "core/format.hpp"

#include <millpond/config/make_resource.hpp>

#include <absl/strings/str_join.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace millpond::detail {
namespace {

using given_options = std::vector<option_spec const*>;

bool belongs_in(stack_form form, layer_entry const& entry) {
  return form == stack_form::whole || entry.role == layer_role::adaptor ||
         (form == stack_form::over_upstream && entry.role == layer_role::pool);
}

std::string layer_choices(stack_form form) {
  std::vector<std::string> names;
  for (layer_entry const& entry : layer_family::all_entries()) {
    if (belongs_in(form, entry)) names.emplace_back(entry.name);
  }
  return "the choices are " + absl::StrJoin(names, ", ");
}

std::string option_choices(layer_entry const& entry) {
  if (entry.options.empty()) return formatted("%s has no options", entry.name);
  auto const spell = [](std::string* out, option_spec const& option) {
    *out += formatted("%s%s%s", option.name, option.kind == option_kind::flag ? "" : "=",
                      placeholder_of(option));
  };
  return formatted("the options of %s are %s", entry.name,
                   absl::StrJoin(entry.options, ", ", spell));
}

template <class Predicate>
option_spec const* find_option(layer_entry const& entry, Predicate matches) {
  auto const found = std::ranges::find_if(entry.options, matches);
  return found == entry.options.end() ? nullptr : &*found;
}

bool may_be_given(option_spec const& option, given_options const& given) {
  return option.repeats || std::ranges::find(given, &option) == given.end();
}

/// Recursive descent, led by the registry: an option's kind settles how its value is read.
class parser {
 public:
  parser(std::string_view text, std::string_view origin) : cursor_{text, origin} {}

  stack_plan read_all(stack_form form) {
    stack_plan plan = read_stack(form, 0);
    if (!cursor_.at_end()) cursor_.fail_expecting("\"|\" or the end");
    return plan;
  }

 private:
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
    given_options given;
    if (cursor_.take('(')) {
      while (!cursor_.take(')')) {
        if (cursor_.at_end() || cursor_.at_one_of(",|")) {
          cursor_.fail_expecting("an option or \")\"; " + option_choices(entry));
        }
        given.push_back(&read_option(layer, given, depth));
        if (!cursor_.take(',') && !cursor_.at_one_of(")")) {
          cursor_.fail_expecting("\",\" or \")\"; text with a bracket, bar or comma needs quotes");
        }
      }
    }
    for (option_spec const& option : entry.options) {
      if (option.required && std::ranges::find(given, &option) == given.end()) {
        cursor_.fail_at(start, formatted("%s needs %s=%s in brackets: %s", entry.name, option.name,
                                         placeholder_of(option), option.help));
      }
    }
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
    auto const& entries = layer_family::all_entries();
    auto const entry = std::ranges::find(entries, name, &layer_entry::name);
    if (entry != entries.end() && belongs_in(form, *entry)) return *entry;
    char const* problem = "is no layer";
    if (entry != entries.end()) {
      problem = form == stack_form::adaptors_only ? "is not an adaptor"
                                                  : "is an upstream, and one was given already";
    }
    cursor_.fail_at(start, formatted("\"%s\" %s; %s", name, problem, layer_choices(form)));
  }

  option_spec const& read_option(planned_layer& layer, given_options const& given,
                                 std::size_t depth) {
    layer_entry const& entry = *layer.entry;
    std::size_t const start = cursor_.position();
    std::string const word = cursor_.take_name();
    option_spec const* option = find_option(entry, [&](auto& one) { return one.name == word; });
    bool const alone = cursor_.at_one_of(",)");
    bool const bare_flag = alone && option != nullptr && option->kind == option_kind::flag;
    if (!bare_flag && !cursor_.take('=')) {
      cursor_.go_back_to(start);
      option = find_option(
          entry, [&](auto& one) { return alone && std::ranges::count(one.choices, word) != 0; });
      if (option == nullptr) {
        option = find_option(entry, [&](auto& one) {
          return one.kind != option_kind::flag && may_be_given(one, given);
        });
      }
    }
    if (option == nullptr) cursor_.fail_at(start, "no such option; " + option_choices(entry));
    if (!may_be_given(*option, given)) {
      cursor_.fail_at(start, formatted("\"%s\" is given twice", option->name));
    }

    if (option->kind == option_kind::stack) {
      layer.stack_options.push_back({option->name, read_stack(stack_form::whole, depth + 1)});
    } else {
      layer.options.add(option->name, bare_flag ? true : read_value(entry, *option));
    }
    return *option;
  }

  layer_options::value read_value(layer_entry const& entry, option_spec const& option) {
    std::size_t const start = cursor_.position();
    std::string const text = cursor_.take_value();
    if (option.kind != option_kind::text && cursor_.at_comma_in_number()) {
      cursor_.fail_at(cursor_.position(),
                      "a comma between digits is ambiguous: write 1000 or 1.5 for one number, and "
                      "put a space after a comma between two");
    }
    try {
      return parse_value(option, text);
    } catch (std::invalid_argument const& error) {
      cursor_.fail_at(start, formatted("%s; %s", error.what(), option_choices(entry)));
    }
  }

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

}  // namespace millpond::detail
