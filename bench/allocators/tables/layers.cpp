// Each pool and adaptor beside RMM's namesake.

#include "allocators/tables/tables.hpp"
#include "harness/harness.hpp"

#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <cstdio>

namespace millpond::bench {
namespace {

/// Ours, on raw streams and on its own, and then the peer of that name, shown as "RMM".
std::vector<subject> beside_rmm(std::vector<subject> subjects, std::string const& layer) {
  std::erase_if(subjects, [](subject const& one) { return one.streams == stream_kind::legacy; });
  if (std::optional<subject> peer = find_peer("RMM " + layer)) {
    peer->name = "RMM";
    subjects.push_back(*peer);
  }
  return subjects;
}

void add_pool_table(std::string const& layer, std::string const& description, bool suits_logs) {
  std::vector<subject> const subjects = beside_rmm(ours(description), layer);
  for (load const& work : {pair_load(), threads_load(1), threads_load(8)}) {
    add_speed_row(layer, work, subjects);
  }
  if (!suits_logs) return;
  for (log_load const& log : log_loads()) add_second_pass_row(layer + " on logs", log, subjects);
}

/// RMM has no namesake.
void add_scratch_table() {
  std::vector<subject> subjects = ours("scratch | pool");
  for (subject const& allocator : general_allocators()) {
    if (allocator.name.starts_with("RMM")) subjects.push_back(allocator);
  }
  for (load const& work : {pair_load(), temporaries_load()}) {
    add_speed_row("scratch", work, subjects);
  }
}

double ns_per_call(subject const& allocator, load const& work) {
  return trial{allocator, work}.time_warm_calls().ns_per_call;
}

/// Each over its own library's pool. `pools` matches `stacks` one for one.
void add_adaptor_rows(std::string const& layer, std::vector<subject> const& stacks,
                      std::vector<subject> const& pools) {
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    for (std::size_t const threads : {1, 8}) {
      load const work = threads_load(threads);
      add_measurement({"adaptors, " + work.name, layer, stacks[i].name},
                      [=, stack = stacks[i], pool = pools[i]](benchmark::State& state) {
                        absl::Cleanup const tidy = [] { std::remove(scratch_log_path().c_str()); };
                        double const time = ns_per_call(stack, work);
                        state.counters["ns per call"] = time;
                        if (threads == 1)
                          state.counters["ns added"] = time - ns_per_call(pool, work);
                      });
    }
  }
}

void add_adaptor(std::string const& layer, std::vector<subject> const& stacks) {
  add_adaptor_rows(layer, beside_rmm(stacks, layer), beside_rmm(ours("pool"), "pool"));
}

std::unique_ptr<tested_allocator> pool_with_failure_callback(memory_cap /*cap*/) {
  return make_tested<any_resource>(failure_callback_adaptor{
      make_resource("pool"), [](std::size_t, stream_ref) { return false; }});
}

/// Asks for the device's resource in every call, as code that is handed none does.
struct current_resource {
  static void* allocate(stream_ref stream, std::size_t bytes) {
    return current_device_resource().allocate(stream, bytes);
  }
  static void deallocate(stream_ref stream, void* address, std::size_t bytes) {
    current_device_resource().deallocate(stream, address, bytes);
  }

  scoped_resource installed{make_resource("pool")};
};

}  // namespace

void add_layer_tables() {
  add_pool_table("arena", absl::StrCat("arena(", fixed_pool_size(), ")"), true);
  add_pool_table("binning", "binning | pool", true);
  add_pool_table("fixed_size", absl::StrCat("fixed_size(", fixed_block_size, ") | pool"), false);
  add_scratch_table();

  add_adaptor("statistics", ours("statistics | pool"));
  add_adaptor("limiting", ours(absl::StrCat("limiting(", fixed_pool_size(), ") | pool")));
  add_adaptor("tracking", ours("tracking | pool"));
  add_adaptor("tracking with stacks", ours("tracking(stacks) | pool"));
  add_adaptor("logging", ours(absl::StrCat("logging(", scratch_log_path(), ") | pool")));
  add_adaptor("logging with stacks",
              ours(absl::StrCat("logging(", scratch_log_path(), ", stacks) | pool")));
  add_adaptor("flight_recorder",
              ours(absl::StrCat("flight_recorder(", scratch_log_path(), ") | pool")));
  add_adaptor("aligned", ours("aligned(4KiB) | pool"));
  add_adaptor("thread_safe", ours("thread_safe | pool"));
  add_adaptor("fallback", ours("fallback(to=cuda) | pool"));
  add_adaptor("failure_callback", ours(pool_with_failure_callback));
  add_adaptor("current resource", ours([](memory_cap) { return make_tested<current_resource>(); }));
  add_adaptor_rows("prefetch", beside_rmm(ours("prefetch | pool | managed"), "prefetch"),
                   beside_rmm(ours("pool | managed"), "managed pool"));
}

}  // namespace millpond::bench
