#include <millpond/core/label.hpp>

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <thread>

namespace millpond::test {
namespace {

TEST(label, nests_and_unwinds) {
  EXPECT_TRUE(current_label().empty());
  scoped_label const outer{"train"};
  {
    scoped_label const unnamed{""};
    scoped_label const inner{"forward"};
    EXPECT_EQ(current_label().text(), "train/forward");
  }
  EXPECT_EQ(current_label().text(), "train");
}

TEST(label, is_the_same_for_the_same_text_and_outlives_its_scope) {
  auto const label_of = [](std::string const& outer, std::string const& inner) {
    scoped_label const first{outer};
    scoped_label const second{inner};
    return current_label();
  };
  label const kept = label_of("a", "b");
  for (int step = 0; step < 1000; ++step) {
    ASSERT_EQ(label_of(std::to_string(step), "b").text(), std::to_string(step) + "/b");
  }
  EXPECT_EQ(label_of("a/b", ""), kept);
  EXPECT_NE(label_of("a", "c").id(), kept.id());
}

TEST(label, belongs_to_a_thread_which_can_hand_it_on) {
  scoped_label const phase{"task"};
  std::thread{[given = current_label()] {
    EXPECT_TRUE(current_label().empty());
    scoped_label const taken{given};
    scoped_label const part{"part"};
    EXPECT_EQ(current_label().text(), "task/part");
  }}.join();
}

TEST(label, takes_bounded_memory_however_many_names_a_program_makes_up) {
  auto const program = [] {
    scoped_label const outer{"serve"};
    auto const text_of = [](int request) {
      scoped_label const own{std::string(1000, 'x') + std::to_string(request)};
      return current_label().text();
    };
    int request = 0;
    while (request < 17'000 && text_of(request) != "serve/(too many labels)") ++request;
    std::_Exit(request > 10'000 && request < 17'000 && text_of(5).ends_with("x5") ? 0 : 1);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "");
}

TEST(label, past_the_limit_is_refused) {
  scoped_label const outer{std::string(max_label_length - 2, 'x')};
  EXPECT_THROW(scoped_label{"ab"}, std::invalid_argument);
  scoped_label const fits{"a"};
  EXPECT_EQ(current_label().text().size(), max_label_length);
}

}  // namespace
}  // namespace millpond::test
