#include "diagnostics/allocation_notes.hpp"

#include <millpond/core/units.hpp>
#include <millpond/diagnostics/leak_report.hpp>

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

namespace millpond {
namespace {

/// How many of a site's streams, and of its labels, a report names.
constexpr std::size_t most_named = 3;

using members = std::vector<tracked_allocation const*>;

/// The distinct values of a field, most bytes first. `key_of` orders and compares them.
template <class Value, class KeyOf>
std::vector<Value> distinct(members const& blocks, Value tracked_allocation::* field,
                            KeyOf key_of) {
  using total = std::pair<std::size_t, Value>;
  std::map<std::invoke_result_t<KeyOf, Value>, total> by_key;
  for (tracked_allocation const* const block : blocks) {
    total& sum = by_key[std::invoke(key_of, block->*field)];
    sum = {sum.first + block->bytes, block->*field};
  }
  std::vector<total> totals;
  totals.reserve(by_key.size());
  for (auto const& [key, sum] : by_key) totals.push_back(sum);
  std::ranges::stable_sort(totals, std::greater{}, &total::first);
  std::vector<Value> values(totals.size());
  std::ranges::transform(totals, values.begin(), &total::second);
  return values;
}

leak_site context_of(members const& blocks) {
  leak_site site{
      .count = blocks.size(),
      .stack = blocks.front()->stack,
      .streams = distinct(blocks, &tracked_allocation::stream, [](auto stream) { return stream; }),
      .labels = distinct(blocks, &tracked_allocation::label, &label::id)};
  for (tracked_allocation const* const block : blocks) site.bytes += block->bytes;
  return site;
}

std::string counted(std::size_t count, char const* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string amount(std::size_t bytes, std::size_t blocks) {
  std::string const exact = bytes < 1_KiB ? "" : absl::StrCat(" (", bytes, " bytes)");
  return absl::StrCat(format_bytes(bytes), exact, " in ", counted(blocks, "block"));
}

template <class Value>
std::string listed(std::vector<Value> const& values, std::string (*describe)(Value)) {
  std::string text = describe(values.front());
  for (std::size_t index = 1; index < std::min(values.size(), most_named); ++index) {
    absl::StrAppend(&text, " and ", describe(values[index]));
  }
  if (values.size() > most_named) {
    absl::StrAppend(&text, " and ", values.size() - most_named, " more");
  }
  return text;
}

std::string describe_site(leak_site const& site) {
  std::string text = absl::StrCat("  ", amount(site.bytes, site.count), ", on ",
                                  listed(site.streams, &detail::describe_stream));
  if (site.labels != std::vector{label{}}) {
    absl::StrAppend(&text, ", in ", listed(site.labels, &detail::describe_label));
  }
  return absl::StrCat(text, "\n", site.stack.describe());
}

}  // namespace

leak_report::leak_report(std::vector<tracked_allocation> const& allocations) {
  // By their text: an unrolled loop, or two ways through our own code, give one line many stacks.
  std::map<std::string, members> by_place;
  using place_key = std::pair<call_stack, std::uint32_t>;
  std::unordered_map<place_key, members*, absl::Hash<place_key>> places_seen;
  for (tracked_allocation const& block : allocations) {
    if (block.exempt) continue;
    label const fallback = block.stack.empty() ? block.label : label{};
    members*& place = places_seen[{block.stack, fallback.id()}];
    if (place == nullptr) place = &by_place[block.stack.describe().append(fallback.text())];
    place->push_back(&block);
    bytes_ += block.bytes;
    ++count_;
  }
  for (auto const& [text, blocks] : by_place) sites_.push_back(context_of(blocks));
  std::ranges::stable_sort(sites_, std::greater{}, &leak_site::bytes);
}

std::string leak_report::describe(std::size_t max_sites) const {
  if (empty()) return "no blocks";
  auto const shown = std::span{sites_}.first(std::min(max_sites, sites_.size()));
  std::string text = amount(bytes_, count_) + "\n";
  std::size_t other_bytes = bytes_;
  std::size_t other_blocks = count_;
  for (leak_site const& site : shown) {
    absl::StrAppend(&text, "\n", describe_site(site));
    other_bytes -= site.bytes;
    other_blocks -= site.count;
  }
  if (other_blocks > 0) {
    absl::StrAppend(&text, "\n  and ", amount(other_bytes, other_blocks), " from ",
                    counted(sites_.size() - shown.size(), "smaller site"), "\n");
  }
  if (call_stack const largest = sites_.front().stack; largest.empty()) {
    text += "\n  Use tracking(stacks) to see where they were allocated.\n";
  } else if (largest.origin().file.empty()) {
    text += "\n  Compile with -g, or -g1, to see files and lines.\n";
  }
  text.pop_back();
  return text;
}

}  // namespace millpond
