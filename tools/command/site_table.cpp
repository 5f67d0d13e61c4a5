#include "command/site_table.hpp"

#include "command/reader/call_site.hpp"

#include <absl/container/flat_hash_map.h>

#include <tuple>

namespace millpond::command {

site_table::site_table(detail::log_script const& script) {
  detail::call_site_finder finder{script.call_stacks};
  // One line of source may make several calls, at several offsets.
  absl::flat_hash_map<std::tuple<std::string, std::string>, std::uint32_t> numbers;
  auto const number_of = [&](std::string const& name, std::optional<std::uint32_t> frame) {
    auto const [known, is_new] =
        numbers.try_emplace({name, frame ? script.call_stacks.frame(*frame).file : ""},
                            static_cast<std::uint32_t>(sites_.size()));
    if (is_new) sites_.push_back({name, frame});
    return known->second;
  };
  for (detail::call_context const& context : script.contexts) {
    placement& placed = by_context_.emplace_back();
    if (context.call_stack != detail::call_stack_table::none) {
      auto const [own, library] = finder.find(context.call_stack);
      std::string name = detail::describe(script.call_stacks.frame(own));
      // Labels tell apart the callers of one helper, unless they are so many that they number
      // steps.
      constexpr std::size_t most_labels = 200;
      std::string const& label = script.labels[context.label];
      if (!label.empty() && label != name && script.labels.size() <= most_labels)
        name.append(" [").append(label).append("]");
      placed = {number_of(name, own), library};
    } else if (context.label != 0) {
      placed.site = number_of(script.labels[context.label], std::nullopt);
    }
  }
}

}  // namespace millpond::command
