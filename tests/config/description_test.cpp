#include "config/description.hpp"

#include "support/test_device.hpp"

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/config/layer_list.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/core/quoting.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

namespace millpond {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string mistake_in(std::string const& text) {
  try {
    (void)make_resource(text);
  } catch (std::invalid_argument const& error) {
    return error.what();
  }
  return "none";
}

std::string repeated(std::string const& text, std::size_t times) {
  std::string all;
  while (times-- != 0) all += text;
  return all;
}

std::size_t size_of(std::string const& text) {
  return find_layer<limiting_adaptor>(make_resource("limiting(" + text + ")"))->limit();
}

TEST(description, fills_in_the_upstream) {
  EXPECT_EQ(make_resource("pool").describe(), "pool | virtual");
  EXPECT_EQ(make_resource("statistics").describe(), "statistics | cuda");
  EXPECT_EQ(make_resource("fallback(to=pool) | limiting(1GiB)").describe(),
            "fallback(to=(pool | virtual)) | limiting(1GiB) | cuda");
}

TEST(description, reads_text_as_people_type_it) {
  for (char const* const text :
       {"thread_safe|aligned(4096,threshold=1M)|cuda",
        "  Thread-Safe() | ALIGNED ( threshold = 1 MiB , alignment=4k, ) | cuda\r\n",
        "\uFEFFthread_safe\u00A0|\n\taligned('4KiB', \"1MiB\"\u00A0)",
        "\"thread_safe | aligned(4KiB, 1MiB)\"", "(thread_safe | aligned(threshold=1Mi, 4Ki))"}) {
    EXPECT_EQ(make_resource(text).describe(), "thread_safe | aligned(4KiB, threshold=1MiB) | cuda");
  }
  for (char const* const text : {"fallback(to=(statistics | cuda))", "fallback(statistics | cuda)",
                                 "fallback(statistics)", "fallback(to='statistics|cuda')"}) {
    EXPECT_EQ(make_resource(text).describe(), "fallback(to=(statistics | cuda)) | cuda");
  }
}

TEST(description, reads_sizes_exactly) {
  EXPECT_EQ(size_of("0"), 0U);
  EXPECT_EQ(size_of("12 B"), 12U);
  EXPECT_EQ(size_of("1.5GiB"), 1536_MiB);
  EXPECT_EQ(size_of("8g"), 8_GiB);
  EXPECT_EQ(size_of("1.1 GB"), 1'100'000'000U);
  EXPECT_EQ(size_of("2e9"), 2'000'000'000U);
  EXPECT_EQ(size_of("1_000_000"), 1'000'000U);
  EXPECT_EQ(size_of("9007199254740993"), 9'007'199'254'740'993U);
  EXPECT_EQ(size_of("12.5 %"), available_device_memory().total / 8);
}

TEST(description, refuses_what_is_no_size) {
  for (char const* const size :
       {"-1", "0.5", "1Gibs", "GiB", "nan", "inf", "1e30", "0x10", "''", "20000000TiB", "1 000"}) {
    EXPECT_THAT(mistake_in(std::string{"limiting("} + size + ")"),
                AllOf(HasSubstr("column 10"), HasSubstr("a size such as")));
  }
  EXPECT_THAT(mistake_in("limiting(101%)"), HasSubstr("from 0 to 100"));
  EXPECT_THAT(mistake_in("aligned(50%)"), HasSubstr("a size such as"));
  EXPECT_THAT(mistake_in("pool(1,500MiB)"), HasSubstr("ambiguous"));
}

TEST(description, a_mistake_gets_its_place_and_the_choices) {
  EXPECT_THAT(mistake_in("statistics | pol"),
              AllOf(HasSubstr("column 14: \"pol\" is no layer"), HasSubstr(" pool, "),
                    HasSubstr("\n  statistics | pol\n               ^")));
  EXPECT_THAT(mistake_in("aligned(4096, treshold=1)"),
              AllOf(HasSubstr("column 15"), HasSubstr("alignment=SIZE, threshold=SIZE")));
  for (auto const& [text, message] : std::vector<std::pair<std::string, char const*>>{
           {"", "ends before a layer"},
           {"pool |", "column 7: it ends before a layer"},
           {"pool || cuda", "column 7: expected a layer"},
           {"pool cuda", "column 6: expected \"|\" or the end"},
           {"pool, cuda", "column 5: expected \"|\" or the end"},
           {"cuda | pool", "column 1: cuda is an upstream, so it comes last"},
           {"limiting", "limiting needs limit="},
           {"limiting(1GiB", "it ends before \",\" or \")\""},
           {"limiting(1GiB | pool", "column 15"},
           {"limiting(1GiB, limit=2GiB)", "column 16: \"limit\" is given twice"},
           {"limiting('1GiB)", "column 10: this quote is never closed"},
           {"statistics(1)", "statistics has no options"},
           {"pool | aligned(3)", "column 8: alignment must be a power of two"},
           {"pool(2GiB, max=1GiB)", "column 1: a pool's initial size is more than its maximum"},
           {"pool | arena(0)", "column 8: an arena's size must be from 256 B"},
           {"arena(0%)", "column 1: an arena's size"},
           {"pool | async(managed, fd)", "column 8: a pool of managed memory cannot be exported"},
           {"pool(device_fence=maybe)", "takes true or false"},
           {"fallback(to=(pool | cude))", "column 21"},
           {"fallback(to=host) | cuda", "mixes memory"},
           {std::string{"p\0o\0", 4}, "null byte"}}) {
    EXPECT_THAT(mistake_in(text), HasSubstr(message)) << text;
  }
}

TEST(description, has_limits) {
  EXPECT_EQ(mistake_in("cuda" + std::string(max_description_bytes - 4, ' ')), "none");
  EXPECT_THAT(mistake_in(std::string(max_description_bytes + 1, ' ')), HasSubstr("limit is 16384"));
  EXPECT_EQ(mistake_in(repeated("thread_safe|", max_description_layers - 1) + "cuda"), "none");
  EXPECT_THAT(mistake_in(repeated("thread_safe|", max_description_layers) + "cuda"),
              HasSubstr("limit of 128"));
  EXPECT_THAT(mistake_in(repeated("thread_safe|", max_description_layers - 1) + "statistics"),
              HasSubstr("limit of 128"));
  auto const nested = [](std::size_t depth) {
    return repeated("fallback(", depth) + "cuda" + repeated(")", depth);
  };
  EXPECT_EQ(mistake_in(nested(max_description_depth)), "none");
  EXPECT_THAT(mistake_in(nested(max_description_depth + 1)), HasSubstr("limit of 16"));
}

TEST(description, a_quoted_path_comes_back_whole) {
  for (std::string const path : {"run.csv", "a b/(c),d|e=f.csv", "it's \"x\"", " C:\\new ",
                                 "auto_flush", "\u00A0.csv\uFEFF"}) {
    detail::stack_plan const plan = detail::parse_description(
        "logging(" + detail::quote_if_needed(path) + ")", detail::stack_form::whole);
    EXPECT_EQ(plan.layers[0].options.text(plan.layers[0].entry->options[0].name), path);
  }
}

TEST(description, makes_no_file_until_all_is_known_good) {
  std::string const file = ::testing::TempDir() + "millpond_never_made.csv";
  EXPECT_NE(mistake_in("limiting(much) | logging(" + file + ") | cuda"), "none");
  EXPECT_THAT(mistake_in("logging(" + file + ") | host"), HasSubstr("only the host"));
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST(description, checks_the_access) {
  EXPECT_EQ(check_description("pool | pinned"), memory_access::host_device);
  EXPECT_EQ(check_description("fallback(to=managed) | pool"), memory_access::device);
  EXPECT_EQ(check_description("fallback(to=host) | pinned"), memory_access::host);
  EXPECT_THROW((void)make_resource<memory_access::host>("pool"), std::invalid_argument);
  EXPECT_EQ(make_resource<memory_access::host>("pool | pinned").describe(), "pool | pinned");
}

TEST(description, goes_over_a_resource_made_in_code) {
  statistics_adaptor const counted{make_resource("cuda")};
  any_resource const stack = make_resource("limiting(1MiB)", counted);
  EXPECT_EQ(stack.describe(), "limiting(1MiB) | statistics | cuda");
  EXPECT_TRUE(*find_layer<statistics_adaptor>(stack) == counted);
  EXPECT_THAT([&] { (void)make_resource("pool | cuda", counted); },
              ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr("one was given already")));
}

TEST(description, is_for_a_given_device) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  any_resource const there = make_resource("cuda", 1);
  EXPECT_EQ(there.device(), 1);
  EXPECT_EQ(make_resource("fallback(to=pool)", there).device(), 1);
  EXPECT_EQ(current_device(), 0);
  EXPECT_THROW((void)make_resource("pool", device_count()), std::invalid_argument);
}

TEST(layer_list, names_and_explains_each_layer_once) {
  std::set<std::string> names;
  for (layer_summary const& layer : list_layers()) {
    EXPECT_TRUE(names.insert(layer.name).second) << layer.name;
    EXPECT_NE(layer.summary, "") << layer.name;
    for (option_summary const& option : layer.options) EXPECT_NE(option.help, "") << option.name;
  }
  EXPECT_THAT(names, ::testing::IsSupersetOf({"cuda", "pool", "limiting"}));
}

}  // namespace
}  // namespace millpond
