// All of the command's JSON, in one file because the library is slow to compile.

#include "command/output/findings.hpp"
#include "command/output/words.hpp"
#include "command/reader/call_site.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <span>

namespace millpond::command {
namespace {

using json = nlohmann::ordered_json;

std::string dump(json const& document, int indent = 2) {
  return document.dump(indent, ' ', false, json::error_handler_t::replace) + "\n";
}

template <class Value>
json or_null(std::optional<Value> const& value) {
  return value ? json(*value) : json();
}

template <class Items, class Convert>
json list_of(Items const& items, Convert convert) {
  json list = json::array();
  for (auto const& item : items) list.push_back(convert(item));
  return list;
}

double seconds_at(log_script const& script, std::size_t step) {
  if (script.steps.empty()) return 0;
  return static_cast<double>(script.origins[std::min(step, script.steps.size() - 1)].microseconds) /
         1e6;
}

json summary_of(loaded_log const& log) {
  log_script const& script = log.script;
  return {{"log", log.name},
          {"rows", script.rows},
          {"allocations", script.allocations},
          {"streams", script.streams.size()},
          {"threads", script.threads.size()},
          {"peak_live_bytes", script.peak_live_bytes},
          {"live_at_end_bytes", script.live_at_end_bytes},
          {"failed_requests", script.failures.size()},
          {"unmatched_frees", script.oddities.unmatched_frees.count},
          {"cut_rows", script.oddities.cut_rows.count},
          {"other_lines", script.oddities.other_lines.count},
          {"starts_late", script.dropped_calls != 0},
          {"logged_stack", script.stack.empty() ? json() : json(script.stack)},
          {"warnings", log.warnings}};
}

void add_device(json& document, device_in_use const& device) {
  document["device"] = device.kind();
  document["device_name"] = device.name;
  document["device_memory_bytes"] = device.memory;
  document["host_address_limit_bytes"] = or_null(device.address_limit);
}

json json_of(log_script const& script, replay_result const& result) {
  constexpr std::size_t most_retries = 1000;
  json entry{{"resource", result.resource},
             {"completed", result.completed()},
             {"peak_reserved_bytes", result.peak_reserved_bytes},
             {"ns_per_call", result.warm_ns_per_call.value_or(result.cold_ns_per_call)},
             {"cold_ns_per_call", result.cold_ns_per_call},
             {"warm_ns_per_call", or_null(result.warm_ns_per_call)},
             {"retries", json::array()}};
  for (std::size_t index = 0; index < std::min(result.retries.size(), most_retries); ++index) {
    std::size_t const failed = script.failures[index].step;
    entry["retries"].push_back({{"line", script.line_of(failed)},
                                {"bytes", script.steps[failed].bytes},
                                {"succeeds", result.retries[index]}});
  }
  if (auto const& stop = result.out_of_memory) {
    entry["failed_line"] = or_null(stop->line);
    entry["error"] = explain(*stop);
  }
  return entry;
}

json site_at(loaded_log const& log, std::size_t step) {
  std::uint32_t const site = log.site_of(step);
  return site == site_table::unnamed ? json() : json(log.sites[site].name);
}

json call_stack_at(log_script const& script, std::size_t step) {
  return list_of(script.call_stacks.stack(script.context_of(step).call_stack),
                 [&](std::uint32_t number) -> json {
                   stack_frame const& frame = script.call_stacks.frame(number);
                   return {{"function", detail::short_function(frame)},
                           {"file", frame.file.empty() ? frame.module : frame.file},
                           {"line", frame.line}};
                 });
}

void add_health(json& document, loaded_log const& log, health const& diagnosed) {
  document["diagnosis"] = {};
  if (auto const& found = diagnosed.failure) {
    document["diagnosis"] = {{"cause", name_of(found->cause)},
                             {"explanation", found->explanation},
                             {"line", log.script.line_of(found->step)},
                             {"site", site_at(log, found->step)},
                             {"requested_bytes", found->requested_bytes},
                             {"live_bytes", found->live_bytes},
                             {"ends_the_log", found->ends_the_log}};
  }
  document["piles"] = list_of(diagnosed.piles, [&](pile const& each) -> json {
    return {{"bytes", each.total.bytes},
            {"blocks", each.total.count},
            {"site", site_at(log, each.example_step)},
            {"line", log.script.line_of(each.example_step)}};
  });
}

json json_of(loaded_log const& log, holder const& held) {
  log_script const& script = log.script;
  step const first = script.steps[held.first_step];
  return {
      {"bytes", held.total.bytes},
      {"blocks", held.total.count},
      {"block_bytes", held.has_one_size ? json(first.bytes) : json()},
      {"first_line", script.line_of(held.first_step)},
      {"stream", held.has_one_stream ? stream_name(script, first.stream) : "several"},
      {"label", held.has_one_label ? script.labels[script.context_of(held.first_step).label] : ""},
      {"site", site_at(log, held.first_step)},
      {"libraries", list_of(held.libraries,
                            [&](library_share const& each) -> json {
                              return {
                                  {"site", detail::describe(script.call_stacks.frame(each.frame))},
                                  {"bytes", each.total.bytes},
                                  {"blocks", each.total.count}};
                            })},
      {"call_stack", call_stack_at(script, held.largest_step)}};
}

json json_of(loaded_log const& log, live_set const& live) {
  return {
      {"bytes", live.total.bytes},
      {"blocks", live.total.count},
      {"group_count", live.holder_count},
      {"groups", list_of(live.largest, [&](holder const& held) { return json_of(log, held); })}};
}

json json_of(std::vector<histogram_bin> const& bins, char const* bound) {
  return list_of(bins, [&](histogram_bin const& bin) -> json {
    return {{bound, bin.up_to}, {"blocks", bin.total.count}, {"bytes", bin.total.bytes}};
  });
}

json json_of(analysis_findings const& findings) {
  loaded_log const& log = findings.log;
  log_script const& script = log.script;
  analysis const& found = findings.found;
  json document = summary_of(findings.log);
  document["frees"] = found.frees;
  document["allocated_bytes"] = found.allocated.bytes;
  document["seconds"] = seconds_at(script, script.steps.size());
  document["peak"] = json_of(log, found.at_peak);
  document["peak"]["line"] =
      script.peak_live_bytes != 0 ? json(script.line_of(script.peak_step)) : json();
  document["peak"]["seconds"] = seconds_at(script, script.peak_step);
  document["leaks"] = json_of(log, found.at_end);
  document["at_failure"] = script.failures.empty() ? json() : json_of(log, found.at_failure);
  document["older_bytes"] = found.older.bytes;
  add_health(document, log, findings.diagnosed);
  document["sizes"] = json_of(found.sizes, "up_to_bytes");
  document["lifetimes"] = json_of(found.lifetimes, "up_to_microseconds");
  document["by_stream"] = list_of(found.streams, [&](stream_summary const& each) -> json {
    return {{"stream", stream_name(script, each.stream)},
            {"allocations", each.allocated.count},
            {"bytes", each.allocated.bytes},
            {"frees", each.frees},
            {"frees_of_other_streams_blocks", each.foreign_frees}};
  });
  document["labels"] = list_of(found.labels, [&](label_summary const& each) -> json {
    return {{"label", script.labels[each.label]},
            {"allocations", each.allocated.count},
            {"bytes", each.allocated.bytes},
            {"at_peak_bytes", each.at_peak},
            {"at_end_bytes", each.at_end}};
  });
  document["failures"] =
      list_of(std::span{script.failures}.first(std::min(findings.top, script.failures.size())),
              [&](detail::script_failure const& each) -> json {
                return {{"line", script.line_of(each.step)},
                        {"seconds", seconds_at(script, each.step)},
                        {"bytes", script.steps[each.step].bytes},
                        {"live_bytes", each.live},
                        {"reserved_bytes", or_null(each.facts.reserved)},
                        {"cap_bytes", or_null(each.facts.cap)},
                        {"device_free_bytes", or_null(each.facts.device_free)},
                        {"label", script.labels[script.context_of(each.step).label]},
                        {"site", site_at(log, each.step)}};
              });
  return document;
}

/// A column for each field. Sites, labels and streams are numbered, and only so many are named.
json blocks_of(loaded_log const& log, std::vector<mapped_block> const& blocks) {
  constexpr std::size_t most_names = 2000;
  constexpr std::size_t longest = 120;
  constexpr char const* unlisted = "(not listed)";
  log_script const& script = log.script;
  json names = json::array({{{"site", unlisted}, {"label", unlisted}, {"stream", unlisted}}});
  std::map<std::array<std::uint32_t, 3>, std::size_t> places;
  auto const name_of = [&](mapped_block const& block) {
    std::uint32_t const site = log.site_of(block.born);
    std::uint32_t const label = script.context_of(block.born).label;
    std::uint32_t const stream = script.steps[block.born].stream;
    auto const [place, is_new] =
        places.try_emplace({site, label, stream}, names.size() < most_names ? names.size() : 0);
    if (is_new && place->second != 0) {
      names.push_back({{"site", printable(log.sites[site].name, longest)},
                       {"label", printable(script.labels[label], longest)},
                       {"stream", stream_name(script, stream)}});
    }
    return place->second;
  };
  json columns{
      {"born", list_of(blocks, [](auto const& block) { return block.born; })},
      {"died", list_of(blocks, [](auto const& block) { return block.died; })},
      {"born_seconds",
       list_of(blocks, [&](auto const& block) { return seconds_at(script, block.born); })},
      {"died_seconds",
       list_of(blocks, [&](auto const& block) { return seconds_at(script, block.died); })},
      {"bytes", list_of(blocks, [&](auto const& block) { return script.steps[block.born].bytes; })},
      {"line", list_of(blocks, [&](auto const& block) { return script.line_of(block.born); })},
      {"addresses", list_of(blocks, [](auto const& block) { return block.logged_at; })},
      {"name", list_of(blocks, name_of)}};
  columns["names"] = std::move(names);
  return columns;
}

json json_of(log_script const& script, flames const& traced) {
  return {{"names", traced.names},
          {"kinds", traced.kinds},
          {"parents", traced.parents},
          {"node_names", traced.node_names},
          {"call", list_of(traced.instants, [](auto done) { return done - 1; })},
          {"seconds",
           list_of(traced.instants, [&](auto done) { return seconds_at(script, done - 1); })},
          {"change_ends", traced.change_ends},
          {"changed_nodes", traced.changed_nodes},
          {"changed_bytes", traced.changed_bytes}};
}

json json_of(comparison const& found) {
  return {
      {"before", {{"log", found.before_log}, {"peak_live_bytes", found.before_peak}}},
      {"after", {{"log", found.after_log}, {"peak_live_bytes", found.after_peak}}},
      {"change_bytes", static_cast<std::int64_t>(found.after_peak - found.before_peak)},
      {"site_count", found.change_count},
      {"sites", list_of(found.largest, [](site_change const& each) -> json {
         return {
             {"change_bytes", each.bytes()},           {"before_site", or_null(each.before_name)},
             {"after_site", or_null(each.after_name)}, {"before_bytes", each.before.bytes},
             {"after_bytes", each.after.bytes},        {"before_blocks", each.before.count},
             {"after_blocks", each.after.count}};
       })}};
}

}  // namespace

std::string as_json(comparison const& found) { return dump(json_of(found)); }

std::string as_json(job_findings const& findings) {
  json const logs = list_of(findings.members, [](job_findings::member const& each) -> json {
    return {{"log", each.profile.log},
            {"peak_live_bytes", each.profile.peak_bytes},
            {"live_at_end_bytes", each.live_at_end_bytes},
            {"piled_bytes", each.piled_bytes},
            {"failed_requests", each.failed_requests},
            {"cause", each.cause ? json(name_of(*each.cause)) : json()}};
  });
  return dump({{"logs", logs}, {"largest", json_of(findings.largest)}});
}

std::string as_json(replay_findings const& findings) {
  json document = summary_of(findings.log);
  add_device(document, findings.device);
  document["results"] = list_of(
      findings.results, [&](auto const& result) { return json_of(findings.log.script, result); });
  return dump(document);
}

std::string as_json(analysis_findings const& findings) { return dump(json_of(findings)); }

std::string as_json(tuning_findings const& findings) {
  tuning const& found = findings.found;
  json document = summary_of(findings.log);
  add_device(document, findings.device);
  document["needed_bytes"] = found.needed_bytes;
  document["results"] = list_of(found.stacks, [&](tuned_stack const& stack) {
    json entry = json_of(findings.log.script, stack.at_least);
    entry["pattern"] = stack.pattern;
    entry["least_bytes"] = or_null(stack.least_bytes);
    return entry;
  });
  document["recommended"] =
      found.recommended ? json_of(findings.log.script, *found.recommended) : json();
  document["environment"] =
      found.recommended ? json(environment_line(found.recommended->resource)) : json();
  document["advice"] = advice(findings);
  add_health(document, findings.log, found.diagnosed);
  return dump(document);
}

std::string as_json(report_findings const& findings) {
  log_script const& script = findings.analyzed.log.script;
  charts const& drawn = findings.drawn;
  json document = json_of(findings.analyzed);
  document["device"] = findings.device.describe();
  if (!findings.analyzed.diagnosed.piles.empty())
    document["pile_words"] =
        describe_piles(findings.analyzed.log, findings.analyzed.diagnosed.piles);
  if (!script.failures.empty()) {
    document["diagnosis"]["call"] = script.failures.back().step;
    document["diagnosis"]["seconds"] = seconds_at(script, script.failures.back().step);
  }
  document["calls"] = script.steps.size();
  document["peak"]["call"] = script.peak_step;
  document["samples"] = {
      {"call", list_of(drawn.samples, [](auto done) { return done - 1; })},
      {"seconds", list_of(drawn.samples, [&](auto done) { return seconds_at(script, done - 1); })},
      {"live", drawn.live}};
  document["blocks"] = blocks_of(findings.analyzed.log, drawn.blocks);
  document["blocks"]["node"] = findings.traced.block_nodes;
  document["flames"] = json_of(script, findings.traced);
  document["has_call_stacks"] = script.call_stacks.frame_count() != 0;
  document["block_count"] = script.addresses.size();
  document["results"] = list_of(drawn.stacks, [&](charted_stack const& stack) {
    json entry = json_of(script, stack.result);
    entry["reserved"] = stack.reserved;
    entry["addresses"] = stack.addresses;
    return entry;
  });
  return dump(document, -1);
}

std::string as_json(setup const& found) {
  json document{{"version", MILLPOND_VERSION}, {"device", found.device.kind()}};
  document["devices"] = list_of(found.devices, [](device_setup const& each) -> json {
    return {{"id", each.id},
            {"name", each.name},
            {"total_bytes", each.total_bytes},
            {"free_bytes", each.free_bytes},
            {"stack", each.stack}};
  });
  for (setting const& each : found.environment)
    document["environment"][each.name] = each.value.empty() ? json() : json(each.value);
  return dump(document);
}

std::string as_json(std::vector<layer_summary> const& layers) {
  static constexpr std::array roles{"upstream", "pool", "adaptor"};
  return dump({{"layers", list_of(layers, [](layer_summary const& layer) -> json {
                  return {
                      {"name", layer.name},
                      {"role", roles[static_cast<std::size_t>(layer.role)]},
                      {"summary", layer.summary},
                      {"options", list_of(layer.options, [](option_summary const& option) -> json {
                         return {{"name", option.name},
                                 {"value", option.value},
                                 {"help", option.help},
                                 {"required", option.required}};
                       })}};
                })}});
}

}  // namespace millpond::command
