// Stands in for libFuzzer: runs a target once on each file of the folders that it is given.

#include "fuzz/target.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

int main(int count, char** folders) {
  int runs = 0;
  for (int index = 1; index < count; ++index) {
    for (auto const& entry : std::filesystem::directory_iterator{folders[index]}) {
      std::ifstream file{entry.path(), std::ios::binary};
      millpond::test::require(file.is_open(), "the input opens", entry.path().native());
      std::vector<std::uint8_t> const bytes(std::istreambuf_iterator<char>{file}, {});
      std::fprintf(stderr, "%s\n", entry.path().c_str());
      LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
      ++runs;
    }
  }
  return runs != 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
