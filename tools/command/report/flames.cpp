#include "command/report/flames.hpp"

#include "command/output/words.hpp"
#include "command/reader/call_site.hpp"
#include "command/study/block_paths.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace millpond::command {
namespace {

// Together, under 7 MB of the page.
constexpr std::size_t most_nodes = 100'000;
constexpr std::size_t most_name_bytes = 1'000'000;
constexpr std::size_t most_instants = 50'000;
constexpr std::size_t most_changes = 200'000;

/// Calls `visit(step, path, growth)` for each step, until it returns false.
template <class Visit>
bool each_change(log_script const& script, block_paths const& paths, Visit visit) {
  std::vector<std::uint32_t> path_by_slot(script.slots + 1);
  std::size_t index = 0;
  return std::ranges::all_of(script.steps, [&](step next) {
    if (next.kind == step_kind::allocate) path_by_slot[next.slot] = paths.of(index);
    return visit(index++, path_by_slot[next.slot], static_cast<std::int64_t>(growth_of(next)));
  });
}

flames::frame_kind kind_of(stack_frame const& frame) {
  using enum detail::frame_origin;
  switch (detail::origin_of(frame)) {
    case plumbing:
      return flames::frame_kind::plumbing;
    case native_library:
    case operation:
      return flames::frame_kind::native_library;
    case framework_python:
    case installed_python:
      return flames::frame_kind::python_library;
    default:
      return flames::frame_kind::own;
  }
}

class tree_builder {
 public:
  tree_builder(block_paths const& paths, flames& found) : paths_{paths}, found_{found} {
    found_.parents = found_.node_names = {0};
    name_number("all", flames::frame_kind::plumbing);
    others_ = child(0, name_number("(smaller stacks)", flames::frame_kind::native_library));
  }

  std::uint32_t add(std::size_t path) {
    constexpr std::size_t longest_name = 160;
    if (found_.parents.size() > most_nodes || name_bytes_ > most_name_bytes) return others_;
    std::uint32_t node = 0;
    for (std::uint32_t const frame : paths_.frames(path) | std::views::reverse) {
      if (frame_names_[frame] == 0) {
        frame_names_[frame] = name_number(
            printable(paths_.name(frame), longest_name),
            paths_.is_call(frame) ? kind_of(paths_.frame(frame)) : flames::frame_kind::own);
      }
      node = child(node, frame_names_[frame]);
    }
    return node;
  }

 private:
  std::uint32_t name_number(std::string const& name, flames::frame_kind kind) {
    auto const [known, is_new] =
        names_.try_emplace({name, kind}, static_cast<std::uint32_t>(names_.size()));
    if (is_new) {
      found_.names.push_back(name);
      found_.kinds.push_back(kind);
      name_bytes_ += name.size();
    }
    return known->second;
  }
  std::uint32_t child(std::uint32_t parent, std::uint32_t name) {
    auto const [known, is_new] =
        children_.try_emplace({parent, name}, static_cast<std::uint32_t>(found_.parents.size()));
    if (is_new) {
      found_.parents.push_back(parent);
      found_.node_names.push_back(name);
    }
    return known->second;
  }

  block_paths const& paths_;
  flames& found_;
  std::vector<std::uint32_t> frame_names_ = std::vector<std::uint32_t>(paths_.frame_count());
  absl::flat_hash_map<std::pair<std::string, flames::frame_kind>, std::uint32_t> names_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> children_;
  std::size_t name_bytes_ = 0;
  std::uint32_t others_ = 0;
};

/// Gives the node of each path. Those that ever hold most are the first to get their own.
std::vector<std::uint32_t> grow_tree(log_script const& script, block_paths const& paths,
                                     flames& found) {
  std::vector<std::int64_t> held(paths.count());
  std::vector<std::int64_t> most(paths.count());
  each_change(script, paths, [&](std::size_t /*step*/, std::uint32_t path, std::int64_t growth) {
    most[path] = std::max(most[path], held[path] += growth);
    return true;
  });
  std::vector<std::size_t> order(paths.count());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t path) { return most[path]; });
  tree_builder tree{paths, found};
  std::vector<std::uint32_t> nodes(paths.count());
  for (std::size_t const path : order) {
    if (most[path] != 0) nodes[path] = tree.add(path);
  }
  return nodes;
}

/// With an instant after every `stride` steps. False if that takes too many changes.
bool list_changes(log_script const& script, block_paths const& paths,
                  std::vector<std::uint32_t> const& nodes, std::size_t stride, flames& found) {
  found.instants.clear();
  found.change_ends.clear();
  found.changed_nodes.clear();
  found.changed_bytes.clear();
  std::size_t const total = script.steps.size();
  std::size_t const failure = script.failures.empty() ? 0 : script.failures.back().step + 1;
  std::vector<std::int64_t> pending(found.parents.size());
  std::vector<std::uint32_t> touched;
  return each_change(script, paths, [&](std::size_t step, std::uint32_t path, std::int64_t growth) {
    if (pending[nodes[path]] == 0) touched.push_back(nodes[path]);
    pending[nodes[path]] += growth;
    std::size_t const done = step + 1;
    if (done % stride != 0 && done != total && done != failure && done != steps_to_peak(script))
      return true;
    for (std::uint32_t const node : std::exchange(touched, {})) {
      if (pending[node] == 0) continue;
      found.changed_nodes.push_back(node);
      found.changed_bytes.push_back(std::exchange(pending[node], 0));
    }
    found.instants.push_back(static_cast<std::uint32_t>(done));
    found.change_ends.push_back(found.changed_nodes.size());
    return found.changed_nodes.size() <= most_changes || stride > total;
  });
}

}  // namespace

flames trace_flames(loaded_log const& log, std::span<mapped_block const> blocks) {
  block_paths const paths{log};
  flames found;
  std::vector<std::uint32_t> const nodes = grow_tree(log.script, paths, found);
  for (mapped_block const& block : blocks) found.block_nodes.push_back(nodes[paths.of(block.born)]);
  std::size_t stride = log.script.steps.size() / most_instants + 1;
  while (!list_changes(log.script, paths, nodes, stride, found)) stride *= 3;
  return found;
}

}  // namespace millpond::command
