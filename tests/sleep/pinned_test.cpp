#include "driver/host_pages.hpp"
#include "sleep/sleep_fixture.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/upstream/pinned_resource.hpp>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>

namespace millpond::test {
namespace {

namespace fs = std::filesystem;
using pinned_memory = sleep_fixture;

TEST_F(pinned_memory, a_large_block_serves_the_host_and_kernels_with_or_without_huge_pages) {
  use("pinned");
  for (int const is_disabled : {1, 0}) {
    ASSERT_EQ(prctl(PR_SET_THP_DISABLE, is_disabled, 0, 0, 0), 0);
    block const& large = make("", 40_MiB + 1);
    work.synchronize();
    EXPECT_EQ(static_cast<std::uint8_t const*>(large.memory)[40_MiB], large.value);
  }
}

TEST_F(pinned_memory, the_child_of_a_fork_shares_a_large_block_and_the_device_keeps_it) {
  use("pinned");
  block& large = make("", 70_MiB);
  work.synchronize();
  auto* const last = static_cast<std::uint8_t volatile*>(large.memory) + large.bytes - 1;
  pid_t const child = fork();
  if (child == 0) _exit(*last);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == large.value);
  *last = 0;
  write(work, large.memory, large.bytes, large.value = 55);
  work.synchronize();
  EXPECT_TRUE(*last == 55);
}

TEST_F(pinned_memory, an_equal_resource_frees_a_large_block) {
  pinned_resource const first;
  pinned_resource const second;
  void* const large = first.allocate_sync(4_MiB);
  second.deallocate_sync(large, 4_MiB);
  unsigned char is_resident = 0;
  EXPECT_NE(mincore(large, 1, &is_resident), 0);
}

TEST_F(pinned_memory, a_refusal_says_what_the_host_has) {
  use("pinned");
  // The host has no more than this, and the rest of the process holds some of it.
  auto const all = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  make("", 4_MiB);
  EXPECT_THAT([&] { make("", all - 2_MiB); }, throws_saying<out_of_memory>("can still have"));
}

TEST_F(pinned_memory, a_pool_gives_back_the_chunks_that_growing_buffers_leave) {
  for (std::size_t const at_once : {1, 3}) {
    use("pool | pinned");
    std::deque<std::pair<void*, std::size_t>> buffers;
    std::size_t const steps = device_is_simulated() ? 150 : 12;
    for (std::size_t step = 0; step < steps + at_once; ++step) {
      if (step >= at_once) {
        stack.deallocate(work, buffers.front().first, buffers.front().second);
        buffers.pop_front();
        work.synchronize();
      }
      std::size_t const bytes = 33_MiB + (step * (1_MiB + 13));
      if (step < steps) buffers.emplace_back(stack.allocate(work, bytes), bytes);
    }
    memory_usage const usage = stack.usage();
    EXPECT_LE(usage.peak_reserved, usage.peak_live + (usage.peak_live / 10)) << at_once;
  }
}

TEST_F(pinned_memory, a_pool_grows_rather_than_wait_for_a_buffer_in_use) {
  use("pool | pinned");
  block const& busy = make("", 16_MiB);
  stall slow{work};
  free(busy);
  stack.deallocate(work, stack.allocate(work, 32_MiB), 32_MiB);
  EXPECT_FALSE(slow.was_forced());
}

TEST(host_pages, are_all_resident_once_populated) {
  constexpr std::size_t bytes = 70_MiB + 8_KiB;
  for (auto const behaviour : {detail::on_fork::shared, detail::on_fork::absent}) {
    detail::address const begin =
        detail::map_host_addresses(bytes, 2_MiB, PROT_READ | PROT_WRITE).value();
    ASSERT_TRUE(detail::set_fork_behaviour({begin, begin + bytes}, behaviour));
    detail::populate_host_pages({begin, begin + bytes}, behaviour, 0);
    std::vector<unsigned char> is_resident(bytes / static_cast<std::size_t>(sysconf(_SC_PAGESIZE)));
    ASSERT_EQ(mincore(detail::pointer_to(begin), bytes, is_resident.data()), 0);
    EXPECT_EQ(std::ranges::count(is_resident, 0), 0);
    munmap(detail::pointer_to(begin), bytes);
  }
}

TEST(host_pages, what_is_available_is_the_least_of_the_machine_and_each_control_group) {
  fs::path const root = fs::path{testing::TempDir()} / ("host_pages_" + std::to_string(getpid()));
  auto const put = [&](fs::path const& file, char const* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream{root / file} << text;
  };
  put("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 1 kB\nMemAvailable:   8000 kB\n");
  put("proc/self/cgroup", "0::/jobs/one\n");
  put("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  EXPECT_EQ(detail::available_host_memory(root), 8000_KiB);

  put("sys/fs/cgroup/jobs/memory.max", "5000\n");
  put("sys/fs/cgroup/jobs/memory.current", "4000\n");
  put("sys/fs/cgroup/jobs/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(detail::available_host_memory(root), 1300U);

  // In a container, the first version's path names a folder that is mounted as the top one.
  put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/a:b\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  EXPECT_EQ(detail::available_host_memory(root), 0U);
  fs::remove_all(root);
}

}  // namespace
}  // namespace millpond::test
