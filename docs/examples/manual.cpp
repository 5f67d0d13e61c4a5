// The manual's shorter examples, page by page, each with what it should leave behind.

#include <millpond/millpond.hpp>
#include <millpond/testing/leak_check.hpp>

#include <filesystem>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

using namespace millpond::literals;

namespace {

void require(bool holds, std::source_location place = std::source_location::current()) {
  if (!holds) throw std::logic_error{"line " + std::to_string(place.line()) + " does not hold"};
}

void stacks() {
  // From text ...
  millpond::set_current_device_resource(
      millpond::make_resource("tracking | limiting(8GiB) | pool"));

  // ... or from types. Each takes its upstream first.
  millpond::pool_resource const pool{millpond::virtual_resource{}, {.max_size = 16_GiB}};
  millpond::limiting_adaptor const limited{pool, 8_GiB};

  require(limited.describe() == "limiting(8GiB) | pool(max=16GiB) | virtual");
}

void pools(millpond::stream_ref stream, std::size_t bytes) {
  millpond::pool_resource const pool;  // over virtual_resource
  millpond::pool_resource const capped{{.max_size = 80_percent}};
  millpond::pool_resource const staging{millpond::pinned_resource{}, {.initial_size = 256_MiB}};

  void* const block = pool.allocate(stream, bytes);
  pool.deallocate(stream, block, bytes);

  require(pool.usage().peak_live == bytes && staging.usage().reserved == 256_MiB);
}

void binning(millpond::resource_ref pool) {
  millpond::fixed_size_resource const odd_size{pool, 48_KiB};
  millpond::binning_resource const bins{pool, {.max_size = 64_KiB}, {{48_KiB, odd_size}}};
  // As text: binning(max=64KiB, up_to=48KiB, bin=(fixed_size(48KiB) | pool)) | pool

  millpond::device_buffer const buffer{40_KiB, millpond::stream_ref{}, bins};
  require(odd_size.usage().live == buffer.size());
}

void scratch(millpond::resource_ref pool, millpond::stream_ref stream) {
  std::vector const batch_sizes{1_KiB, 3_MiB, 5_KiB};
  auto const sort_batch = [](void* keys) { require(keys != nullptr); };

  millpond::scratch_resource const scratch{pool, stream};
  for (std::size_t const bytes : batch_sizes) {
    millpond::scratch_scope scope{scratch, stream};
    sort_batch(scope.allocate(bytes));  // freed when the scope ends
  }

  require(scratch.usage().live == 0 && scratch.usage().peak_live == 3_MiB);
}

void statistics(millpond::resource_ref pool, millpond::stream_ref stream) {
  millpond::statistics_adaptor const counted{pool};
  millpond::statistics_scope const step = counted.scope();
  millpond::device_buffer const activations{8_MiB, stream, counted};
  std::int64_t const peak = step.statistics().bytes.peak;  // above what was live when it began

  require(peak == activations.ssize());
}

void limiting(millpond::resource_ref pool, millpond::stream_ref stream) {
  millpond::limiting_adaptor const limited{pool, 8_GiB};

  millpond::limiting_adaptor const task = limited.reserve(2_GiB);
  millpond::device_buffer const table{64_MiB, stream, task};

  require(limited.used() == 2_GiB && task.used() == table.size());
}

void failure_callback(millpond::stream_ref stream) {
  millpond::pool_resource const pool{{.max_size = 64_MiB}};
  std::vector<millpond::device_buffer> cache;

  auto const evict = [&](std::size_t /*bytes*/, millpond::stream_ref /*stream*/) {
    if (cache.empty()) return false;
    cache.pop_back();
    return true;  // tries again
  };
  millpond::failure_callback_adaptor const retrying{pool, evict};

  cache.emplace_back(48_MiB, stream, retrying);
  millpond::device_buffer const urgent{48_MiB, stream, retrying};
  require(cache.empty());
}

void logging(millpond::resource_ref pool) {
  millpond::logging_adaptor logged{pool, "run.csv", {.stacks = true}};
  logged.flush();  // the file now ends with its last row
  logged.stop();   // later calls are left out

  require(std::filesystem::file_size(logged.file()) != 0);
}

void flight_recorder(millpond::resource_ref pool) {
  millpond::flight_recorder_adaptor const recorder{pool, {.file = "flight.csv"}};
  std::string const log = recorder.save();

  require(std::filesystem::file_size(log) != 0);
}

void tracking(millpond::resource_ref pool, millpond::stream_ref stream) {
  millpond::tracking_adaptor const tracked{pool, {.stacks = true}};
  millpond::device_buffer const kept{1_MiB, stream, tracked};
  auto const blocks = tracked.outstanding();  // each with its bytes, stream, label and call stack
  std::string const report = tracked.leaks().describe();  // sites() has it as data

  require(blocks.size() == 1 && report.starts_with("1.00 MiB"));
}

void another_test_framework(millpond::resource_ref pool) {
  std::vector<std::string> failures;
  void* block = nullptr;
  {
    millpond::testing::leak_check const check{
        [&](millpond::testing::failure const& found) { failures.push_back(found.message); }};

    block = pool.allocate_sync(100);
  }
  pool.deallocate_sync(block, 100);
  require(failures.size() == 1);
}

void devices(millpond::stream_ref stream, std::size_t bytes) {
  if (millpond::device_count() > 1) {
    if (millpond::can_access_peer(1, 0)) millpond::enable_peer_access(1, 0);
  }

  millpond::device_buffer managed{bytes, stream, millpond::managed_resource{}};
  void* const block = managed.data();

  millpond::advise(block, bytes, millpond::memory_advice::preferred_location, 0);
  millpond::prefetch(block, bytes, millpond::host_location, stream);
}

}  // namespace

int main() {
  millpond::pool_resource const pool;
  millpond::stream const stream;
  stacks();
  pools(stream, 1_MiB);
  binning(pool);
  scratch(pool, stream);
  statistics(pool, stream);
  limiting(pool, stream);
  failure_callback(stream);
  logging(pool);
  flight_recorder(pool);
  tracking(pool, stream);
  another_test_framework(pool);
  devices(stream, 1_MiB);
}
