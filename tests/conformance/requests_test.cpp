#include "conformance/conformance.hpp"
#include "core/address.hpp"
#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>

#include <random>
#include <vector>

namespace millpond::test {

using detail::address_of;
using ::testing::HasSubstr;

TEST_P(conformance, blocks_of_every_size_are_whole_and_apart) {
  stream const work;
  std::vector<std::pair<void*, std::size_t>> blocks;
  for (std::size_t const wanted :
       std::vector<std::size_t>{1, 255, 256, 257, 4_KiB, 64_KiB + 3, 1_MiB, 2_MiB + 1, 17_MiB}) {
    std::size_t const bytes = at_most(wanted);
    void* const block = blocks.emplace_back(tested().allocate(work, bytes), bytes).first;
    EXPECT_TRUE(is_aligned(address_of(block), default_alignment)) << bytes;
    fill(work, block, bytes, static_cast<std::uint8_t>(blocks.size()));
  }
  std::uint8_t value = 0;
  for (auto const& [block, bytes] : blocks) {
    expect_filled(work, block, bytes, ++value);
    tested().deallocate(work, block, bytes);
  }
}

TEST_P(conformance, blocks_keep_their_contents_through_churn) {
  struct held {
    void* block = nullptr;
    std::size_t bytes = 0;
    std::uint8_t value = 0;
  };
  stream const work;
  std::mt19937 random{1};
  std::vector<held> slots(12);
  auto const release = [&](held const& slot) {
    if (slot.block != nullptr) expect_filled(work, slot.block, slot.bytes, slot.value);
    tested().deallocate(work, slot.block, slot.bytes);
  };
  std::uint8_t const steps = device_is_simulated() ? 200 : 24;
  for (std::uint8_t step = 1; step <= steps; ++step) {
    held& slot = slots[random() % slots.size()];
    release(slot);
    std::size_t const bytes = at_most(1 + random() % (256U << (random() % 11)));
    slot = {tested().allocate(work, bytes), bytes, step};
    fill(work, slot.block, bytes, step);
  }
  std::ranges::for_each(slots, release);
}

TEST_P(conformance, honours_every_alignment) {
  stream const work;
  std::size_t const bytes = at_most(1000);
  std::vector<std::pair<void*, std::size_t>> blocks;
  for (std::size_t alignment = 1; alignment <= 2_MiB; alignment *= 2) {
    void* const block =
        blocks.emplace_back(tested().allocate(work, bytes, alignment), alignment).first;
    EXPECT_TRUE(is_aligned(address_of(block), alignment)) << alignment;
    fill(work, block, bytes, static_cast<std::uint8_t>(blocks.size()));
  }
  std::uint8_t value = 0;
  for (auto const& [block, alignment] : blocks) {
    expect_filled(work, block, bytes, ++value);
    tested().deallocate(work, block, bytes, alignment);
  }
}

TEST_P(conformance, refuses_a_bad_alignment) {
  for (std::size_t const alignment : std::vector<std::size_t>{0, 3, 3_KiB, 2 * max_alignment}) {
    EXPECT_THROW((void)tested().allocate_sync(256, alignment), std::invalid_argument) << alignment;
  }
}

TEST_P(conformance, zero_bytes_are_null) {
  stream const work;
  EXPECT_EQ(tested().allocate(work, 0), nullptr);
  EXPECT_EQ(tested().allocate_sync(0), nullptr);
  tested().deallocate(work, nullptr, 0);
  tested().deallocate_sync(nullptr, 0);
}

TEST_P(conformance, a_grown_block_keeps_its_contents) {
  stream const work;
  std::size_t const bytes = at_most(40_MiB) / 2;
  void* const block = tested().allocate(work, bytes);
  fill(work, block, bytes, 7);
  void* const grown = tested().share()->grow(work, block, bytes, 2 * bytes, default_alignment);
  expect_filled(work, grown != nullptr ? grown : block, bytes, 7);
  if (grown == nullptr) {
    tested().deallocate(work, block, bytes);
  } else {
    fill(work, grown, 2 * bytes, 8);
    tested().deallocate(work, grown, 2 * bytes);
  }
}

TEST_P(conformance, running_out_names_the_stack_and_loses_nothing) {
  stream const work;
  std::size_t const bytes = at_most(4_KiB);
  void* const block = tested().allocate(work, bytes);
  fill(work, block, bytes, 3);
  std::vector<std::size_t> impossible{max_request + 1, ~std::size_t{0}};
  // A real driver may take a request for managed or host memory at its word.
  bool const spills = reached_by(memory_access::host) ||
                      tested().describe().find("managed") != std::string::npos ||
                      tested().describe().find("pinned") != std::string::npos;
  if (device_is_simulated() || !spills) impossible.push_back(max_request / 4);
  for (std::size_t const request : impossible) {
    try {
      (void)tested().allocate(work, request);
      ADD_FAILURE() << "got " << request << " bytes";
    } catch (out_of_memory const& error) {
      EXPECT_THAT(error.what(), HasSubstr(tested().describe()));
    }
  }
  use_a_block(work, bytes);
  expect_filled(work, block, bytes, 3);
  tested().deallocate(work, block, bytes);
}

TEST_P(conformance, reports_and_ignores_a_bad_free) {
  if (!traits().bad_frees) GTEST_SKIP() << "does not know its blocks";
  stream const work;
  std::size_t const bytes = at_most(4_KiB);
  auto const expect_ignored = [&](char const* kind, void* block, std::size_t size) {
    tested().deallocate(work, block, size);
    std::vector<kept_report> const reports = take_reports();
    ASSERT_EQ(reports.size(), 1U) << kind;
    EXPECT_EQ(reports[0].kind, report_kind::bad_free) << kind;
  };
  void* const kept = tested().allocate(work, bytes);
  void* const freed = tested().allocate(work, bytes);
  fill(work, kept, bytes, 1);
  tested().deallocate(work, freed, bytes);
  int foreign = 0;
  expect_ignored("double", freed, bytes);
  expect_ignored("foreign", &foreign, bytes);
  expect_ignored("null", nullptr, bytes);
  expect_ignored("interior", static_cast<char*>(kept) + bytes / 2, bytes / 2);
  for (std::size_t const size : {0_KiB, bytes - 1, bytes / 4, 8_MiB, ~std::size_t{0}}) {
    expect_ignored("wrong size", kept, size);
  }

  void* const next = tested().allocate(work, bytes);
  fill(work, next, bytes, 2);
  use_a_block(work, bytes, 3);
  expect_filled(work, kept, bytes, 1);
  expect_filled(work, next, bytes, 2);
  tested().deallocate(work, kept, bytes);
  tested().deallocate(work, next, bytes);
}

TEST_P(conformance, equal_resources_free_each_others_blocks) {
  any_resource const copy = tested();
  EXPECT_TRUE(copy == tested());
  EXPECT_TRUE(resource_ref{copy} == tested());
  std::size_t const bytes = at_most(4_KiB);
  copy.deallocate_sync(tested().allocate_sync(bytes), bytes);

  // Stateless upstreams may be equal, and then must take each other's blocks.
  any_resource const other{GetParam().make()};
  (other == tested() ? other : tested()).deallocate_sync(tested().allocate_sync(bytes), bytes);
}

TEST_P(conformance, its_description_makes_the_same_stack) {
  if (GetParam().description.empty()) GTEST_SKIP() << "made in code";
  std::string const text = tested().describe();
  memory_access const access = tested().share()->access();
  tested_.reset();
  EXPECT_EQ(check_description(text), access);
  EXPECT_EQ(detail::make_stack(text, access, std::nullopt)->describe(), text);
}

TEST_P(conformance, any_share_keeps_it_alive) {
  std::size_t const bytes = at_most(1_MiB);
  raw_stream const work = make_raw_stream();
  void* const block = tested().allocate(work.get(), bytes);
  any_resource const share = tested();
  tested_.emplace(GetParam().make());
  fill(work.get(), block, bytes, 5);
  expect_filled(work.get(), block, bytes, 5);
  share.deallocate(work.get(), block, bytes);
}

}  // namespace millpond::test
