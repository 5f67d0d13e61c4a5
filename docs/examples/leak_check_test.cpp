// A GoogleTest program in which every test fails if it leaks device memory.

#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/label.hpp>
#include <millpond/testing/gtest.hpp>

#include <memory>
#include <tuple>
#include <vector>

MILLPOND_CHECK_EVERY_TEST();

using namespace millpond::literals;

class batch_queue {
 public:
  void load(int count, millpond::stream_ref stream) {
    millpond::scoped_label const phase{"load"};
    for (int index = 0; index < count; ++index) {
      batches_.push_back(std::make_unique<millpond::device_buffer>(4_MiB, stream));
    }
  }
  void drop_newest() { batches_.pop_back(); }
  void lose_newest() {
    std::ignore = batches_.back().release();  // the bug
    batches_.pop_back();
  }
  [[nodiscard]] std::size_t size() const { return batches_.size(); }

 private:
  std::vector<std::unique_ptr<millpond::device_buffer>> batches_;
};

millpond::device_buffer const& lookup_table() {
  millpond::scoped_leak_exemption const deliberate;  // for this thread, to the end of the scope
  static millpond::device_buffer const table{1_MiB, millpond::stream_ref{}};
  return table;
}

TEST(batch_queue, drops_batches) {
  batch_queue queue;
  queue.load(3, {});
  queue.drop_newest();
  queue.drop_newest();
  EXPECT_EQ(queue.size(), 1);
}

TEST(batch_queue, DISABLED_loses_batches) {
  batch_queue queue;
  queue.load(3, {});
  queue.lose_newest();
  queue.lose_newest();
  EXPECT_EQ(queue.size(), 1);
}

TEST(batch_queue, needs_no_more_than_its_batches) {
  MILLPOND_EXPECT_PEAK_AT_MOST(12_MiB, batch_queue{}.load(3, {}));
}

TEST(batch_queue, leaks_nothing_when_memory_runs_out) {
  EXPECT_EQ(millpond::testing::fail_each_allocation([] { batch_queue{}.load(3, {}); }), 3);
}

TEST(lookup_table, outlives_the_test) { EXPECT_EQ(lookup_table().size(), 1_MiB); }
