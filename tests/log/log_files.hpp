#pragma once

#include "command/reader/read_log.hpp"

#include <millpond/core/resource_ref.hpp>

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace millpond::test {

using csv_row = std::map<std::string, std::string>;

/// As another tool would read them: by column name, and with no quoting.
inline std::vector<csv_row> rows_in(std::istream&& text) {
  std::vector<csv_row> rows;
  std::string line;
  std::getline(text, line);
  std::vector<std::string> const names = absl::StrSplit(line, ',');
  while (std::getline(text, line)) {
    std::vector<std::string> const fields = absl::StrSplit(line, ',');
    EXPECT_EQ(fields.size(), names.size()) << line;
    csv_row& row = rows.emplace_back();
    for (std::size_t index = 0; index < names.size(); ++index) row[names[index]] = fields.at(index);
  }
  return rows;
}

inline std::vector<csv_row> rows_in(std::string const& file) {
  return rows_in(std::ifstream{file});
}

inline std::vector<std::string> column(std::vector<csv_row> const& rows, std::string const& name) {
  std::vector<std::string> values;
  values.reserve(rows.size());
  for (csv_row const& row : rows) values.push_back(row.at(name));
  return values;
}

/// As the command reads them, but for their text and their uses.
inline std::vector<detail::log_row> read_back(std::string const& file) {
  struct keeper final : detail::row_sink {
    void add(detail::log_row const& row, std::size_t /*line*/) override {
      rows.push_back(row);
      rows.back().label = rows.back().stack = {};
      rows.back().uses = {};
    }
    void add_cut_row(std::size_t line) override { ADD_FAILURE() << "line " << line << " is cut"; }

    std::vector<detail::log_row> rows;
  } kept;
  detail::read_rows(file, kept);
  return kept.rows;
}

/// Needs no device, so that a forked child can use it.
inline struct heap_resource {
  static void* allocate(stream_ref /*stream*/, std::size_t bytes, std::size_t /*alignment*/) {
    return std::malloc(bytes);
  }
  static void deallocate(stream_ref /*stream*/, void* block, std::size_t /*bytes*/,
                         std::size_t /*alignment*/) noexcept {
    std::free(block);
  }
  static void* allocate_sync(std::size_t bytes, std::size_t /*alignment*/) {
    return std::malloc(bytes);
  }
  static void deallocate_sync(void* block, std::size_t /*bytes*/,
                              std::size_t /*alignment*/) noexcept {
    std::free(block);
  }
} heap;

inline void use(resource_ref resource, std::size_t bytes) {
  resource.deallocate_sync(resource.allocate_sync(bytes), bytes);
}

inline std::vector<std::string> sizes_in(std::string const& file) {
  return column(rows_in(file), "Size");
}

/// An empty folder for each test. A death test's process shares that of its parent.
class log_folder : public ::testing::Test {
 public:
  log_folder() { std::filesystem::create_directories(folder); }
  ~log_folder() override { std::filesystem::remove_all(folder); }

  std::string const folder =
      ::testing::TempDir() + "millpond_logs_" +
      std::to_string(::testing::internal::InDeathTestChild() ? getppid() : getpid());
  std::string const file = folder + "/run.csv";
};

}  // namespace millpond::test
