// Changed bytes seldom leave a good description, so now and then this writes one from the registry.

#include "core/description/layer_registry.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace millpond::test {
namespace {

using namespace detail;

class author {
 public:
  explicit author(unsigned seed) : random_{seed} {}

  std::string stack(int depth) {
    std::vector<std::string> layers;
    for (bool is_last = false; !is_last;) {
      layer_entry const& entry = one_of(named_layer::all_entries());
      std::vector<std::string> options;
      for (option_spec const& option : entry.options) {
        if (!option.required && random_() % 2 == 0) continue;
        options.push_back(absl::StrCat(std::string{option.name}, "=", value(option, depth)));
      }
      layers.push_back(
          absl::StrCat(std::string{entry.name}, "(", absl::StrJoin(options, ", "), ")"));
      is_last = entry.role == layer_role::upstream || random_() % 4 == 0;
    }
    return absl::StrJoin(layers, " | ");
  }

 private:
  std::string value(option_spec const& option, int depth) {
    switch (option.kind) {
      case option_kind::flag:
        return one_of(std::array{"on", "off"});
      case option_kind::choice:
        return std::string{one_of(option.choices)};
      case option_kind::stack:
        return depth < 2 ? "(" + stack(depth + 1) + ")" : "cuda";
      case option_kind::text:
        return one_of(std::array{"a", "auto_flush", "'\u00a0{pid}'", "'a=(1,2)'"});
      default:
        break;
    }
    if (option.kind == option_kind::amount && random_() % 4 == 0) {
      return one_of(std::array{"0%", "1e-9%", "1%", "33.333333333333333%", "100%"});
    }
    // At a power of two or beside it, where limits and overflows are.
    std::uint64_t const power = random_() % (random_() % 4 == 0 ? 65 : 24);
    return absl::StrCat((power < 64 ? std::uint64_t{1} << power : 0) +
                        one_of(std::array{0, 0, 1, -1}));
  }

  template <class Items>
  Items::value_type const& one_of(Items const& items) {
    return items[random_() % items.size()];
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace millpond::test

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (seed % 8 != 0) return LLVMFuzzerMutate(data, size, most);
  std::string const text = millpond::test::author{seed}.stack(0).substr(0, most);
  std::ranges::copy(text, data);
  return text.size();
}
// NOLINTEND(readability-identifier-naming)
