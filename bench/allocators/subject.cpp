#include "allocators/subject.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace millpond::bench {
namespace {

std::vector<subject>& installed_peers() {
  static std::vector<subject> peers;
  return peers;
}

}  // namespace

std::size_t fixed_pool_size() {
  return std::min(40_GiB, align_down(available_device_memory().total / 2, 1_GiB));
}

std::string scratch_log_path() {
  return std::filesystem::temp_directory_path() / absl::StrCat("millpond_bench_", getpid(), ".csv");
}

std::vector<subject> ours(std::string const& description) {
  auto const make = [description](memory_cap cap) {
    return make_tested<any_resource>(
        make_resource(cap ? absl::StrCat(description, "(max=", *cap, ")") : description));
  };
  return ours(make, description == "pool");
}

std::vector<subject> ours(decltype(subject::make) const& make, bool starts_empty) {
  auto const on = [&](char const* name, stream_kind streams) {
    return subject{.name = name, .make = make, .starts_empty = starts_empty, .streams = streams};
  };
  return {on("millpond raw", stream_kind::raw), on("millpond stream", stream_kind::owned),
          on("millpond default", stream_kind::legacy)};
}

peer_registration::peer_registration(std::vector<subject> const& peers) {
  installed_peers().insert(installed_peers().end(), peers.begin(), peers.end());
}

std::optional<subject> find_peer(std::string_view name) {
  auto const found = std::ranges::find(installed_peers(), name, &subject::name);
  if (found == installed_peers().end() || device_is_simulated()) return std::nullopt;
  return *found;
}

std::vector<subject> general_allocators() {
  std::vector<subject> subjects = ours("pool");
  for (char const* const name : {"RMM pool", "RMM arena", "RMM binning", "cudaMallocAsync",
                                 "PyTorch", "PyTorch expandable"}) {
    if (std::optional<subject> const peer = find_peer(name)) subjects.push_back(*peer);
  }
  return subjects;
}

}  // namespace millpond::bench
