#include "allocators/check.hpp"
#include "containers/library.hpp"
#include "containers/temporaries.hpp"
#include "harness/harness.hpp"

#include <millpond/containers/device_uvector.hpp>
#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <absl/strings/str_cat.h>

#include <barrier>
#include <chrono>
#include <numeric>
#include <thread>
#include <vector>

namespace millpond::bench {
namespace {

using clock = std::chrono::steady_clock;

std::vector<column>& columns() {
  static std::vector<column> all;
  return all;
}

double nanoseconds_since(clock::time_point start) {
  return std::chrono::duration<double, std::nano>{clock::now() - start}.count();
}

/// The median of the samples of about 30 ms, and of at least 5, after one to warm up.
template <class Work>
double nanoseconds_for(Work work) {
  work();
  std::vector<double> samples;
  for (auto const began = clock::now(); samples.size() < 5 || nanoseconds_since(began) < 30e6;) {
    auto const start = clock::now();
    work();
    samples.push_back(nanoseconds_since(start));
  }
  return median(samples);
}

/// Adds a row. `measure(library, stream)` gives the figure, on a raw non-blocking stream.
template <class Measure>
void add_row(table_set set, std::string const& table, std::string const& row, char const* unit,
             Measure measure) {
  for (column const& each : columns()) {
    if ((each.tables & set) == 0 || (device_is_simulated() && each.name != "millpond")) continue;
    add_measurement({table, row, each.name}, [=](benchmark::State& state) {
      stream const owner{stream_flags::non_blocking};
      state.counters[unit] = measure(*each.make(), stream_ref{owner.get()});
    });
  }
}

double time_churn(library& subject, int thread_count, resource_choice choice) {
  constexpr std::size_t batch = 20;
  std::vector<double> times(thread_count);
  std::barrier all_ready{thread_count};
  std::vector<std::jthread> threads;
  threads.reserve(times.size());
  for (double& time : times) {
    threads.emplace_back([&] {
      set_current_device(0);
      stream const own{stream_flags::non_blocking};
      subject.churn(1024, own.get(), choice, batch);
      all_ready.arrive_and_wait();
      // A mean, as a median would hide the waits that an unfair lock gives to a few calls.
      std::size_t done = 0;
      auto const start = clock::now();
      for (; nanoseconds_since(start) < 50e6; done += batch) {
        subject.churn(1024, own.get(), choice, batch);
      }
      time = nanoseconds_since(start) / static_cast<double>(done);
      all_ready.arrive_and_wait();
    });
  }
  threads.clear();
  return median(times);
}

void add_lifetimes() {
  for (int const threads : {1, 8}) {
    for (resource_choice const choice : {resource_choice::current, resource_choice::given}) {
      add_row(lifetime, "construct and destroy",
              absl::StrCat(threads, threads == 1 ? " thread, " : " threads, ",
                           choice == resource_choice::current ? "current" : "given", " resource"),
              "ns",
              [=](library& subject, stream_ref) { return time_churn(subject, threads, choice); });
    }
  }
}

double percent_beyond_growth(library& subject, stream_ref stream) {
  constexpr std::size_t step = 1_GiB / sizeof(float);
  auto const values = subject.floats(stream);
  try {
    for (std::size_t done = 0;; ++done) {
      values->resize((done + 1) * step);
      fill_on_device(values->data() + (done * step), step, static_cast<float>(done + 1),
                     values->stream());
    }
  } catch (std::bad_alloc const&) {
    cudaGetLastError();
  }
  std::size_t const steps = values->size() / step;
  for (std::size_t done = 0; done < steps; ++done) {
    if (count_on_device(values->data() + (done * step), step, static_cast<float>(done + 1),
                        values->stream()) != step) {
      throw std::runtime_error{"the contents changed"};
    }
  }
  return 100 - (100.0 * static_cast<double>(steps * 1_GiB) /
                static_cast<double>(available_device_memory().total));
}

void add_host_copies(std::size_t bytes, bool upward) {
  add_row(host_copies, upward ? "upload and wait" : "download", format_bytes(bytes), "us",
          [=](library& subject, stream_ref stream) {
            std::vector<float> host(bytes / sizeof(float));
            std::iota(host.begin(), host.end(), 0.0F);
            auto const values = subject.floats(stream);
            values->resize(host.size());
            return nanoseconds_for([&] {
                     if (!upward) return values->download(host.data());
                     values->upload(host.data());
                     values->stream().synchronize();
                   }) /
                   1e3;
          });
}

template <class T>
std::unique_ptr<any_vector<T>> make_vector(library& subject, stream_ref stream, std::size_t bytes) {
  std::unique_ptr<any_vector<T>> values;
  if constexpr (std::is_same_v<T, float>) {
    values = subject.floats(stream);
  } else {
    values = subject.doubles(stream);
  }
  values->resize(bytes / sizeof(T));
  return values;
}

/// `work(target, source)` reads or writes `passes` GiB.
template <class T, class Work>
void add_bandwidth(char const* row, int passes, Work work) {
  constexpr int batch = 10;
  add_row(bandwidth, "1 GiB", row, "us", [=](library& subject, stream_ref stream) {
    auto const target = make_vector<T>(subject, stream, 1_GiB);
    auto const source = make_vector<T>(subject, stream, 1_GiB);
    source->fill(3);
    return nanoseconds_for([&] {
             for (int done = 0; done < batch; ++done) work(*target, *source);
             target->stream().synchronize();
           }) /
           batch / 1e3;
  });
  add_measurement({"1 GiB", row, "at the card's rated bandwidth"}, [=](benchmark::State& state) {
    int kilohertz = 0;
    int bits = 0;
    check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, 0));
    check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, 0));
    double const bytes_per_microsecond = 2.0 * kilohertz / 1e3 * bits / 8;
    state.counters["us"] = passes * static_cast<double>(1_GiB) / bytes_per_microsecond;
  });
}

template <class T>
void add_elements(char const* type) {
  auto const add = [&](char const* action, int batch, auto work) {
    add_row(one_element, "one element", absl::StrCat(action, ", ", type), "ns",
            [=](library& subject, stream_ref stream) {
              auto const values = make_vector<T>(subject, stream, sizeof(T));
              return nanoseconds_for([&] {
                       for (int done = 0; done < batch; ++done) work(*values);
                       if (batch > 1) values->stream().synchronize();
                     }) /
                     batch;
            });
  };
  add("set without waiting", 200, [](any_vector<T>& values) { values.set_async(T{0.1F}); });
  add("set and wait", 1, [](any_vector<T>& values) { values.set(T{0.1F}); });
  add("read", 1, [](any_vector<T>& values) { benchmark::DoNotOptimize(values.get()); });
}

void add_temporaries(std::size_t size) {
  constexpr int batch = 50;
  for (scan_policy const& policy : scan_policies()) {
    cell const where{"Thrust temporaries", absl::StrCat("scan of ", size), policy.name};
    add_measurement(where, [=](benchmark::State& state) {
      stream const owner{stream_flags::non_blocking};
      device_uvector<float> values{size, owner};
      values.zero();
      scan_function const scan = policy.make();
      state.counters["us"] = nanoseconds_for([&] {
                               for (int done = 0; done < batch; ++done)
                                 scan(values.data(), size, owner.get());
                               owner.synchronize();
                             }) /
                             batch / 1000;
    });
  }
}

}  // namespace

column::column(std::string title, unsigned in_tables,
               std::function<std::unique_ptr<library>()> maker)
    : name{std::move(title)}, tables{in_tables}, make{std::move(maker)} {
  columns().push_back(*this);
}

void add_benchmarks() {
  add_lifetimes();
  add_elements<float>("float");
  add_elements<double>("double");
  for (bool const upward : {true, false}) {
    for (std::size_t const bytes : {std::size_t{4}, std::size_t{64}, 4_KiB, 64_KiB, 128_KiB,
                                    256_KiB, 1_MiB, 4_MiB, 16_MiB, 64_MiB, 256_MiB}) {
      add_host_copies(bytes, upward);
    }
  }
  if (!device_is_simulated()) {
    add_bandwidth<float>("zero", 1, [](auto& target, auto&) { target.zero(); });
    add_bandwidth<float>("fill with a float", 1, [](auto& target, auto&) { target.fill(0.1F); });
    add_bandwidth<double>("fill with a double", 1, [](auto& target, auto&) { target.fill(0.1); });
    add_bandwidth<float>("copy", 2, [](auto& target, auto& source) { target.copy_from(source); });
    for (std::size_t const size : {1'000, 1'000'000, 30'000'000}) add_temporaries(size);
    add_row(growth, "grow in steps of 1 GiB", "until memory runs out",
            "percent of the card not reached", percent_beyond_growth);
  }
  add_compile_times();
}

}  // namespace millpond::bench
