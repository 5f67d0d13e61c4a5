#include "preload/run/block_log.hpp"

#include "log/writer/csv_text.hpp"
#include "preload/run/process.hpp"

#include <filesystem>
#include <fstream>

namespace millpond::run {

void write_block_log(char const* infix, int place, std::vector<tracked_allocation> const& blocks) {
  std::string const& start = this_process().own_files;
  if (blocks.empty() || start.empty()) return;
  detail::csv_text text;
  text.add_header();
  // Blocks of contexts that have ended may have had one address, so they are numbered instead.
  detail::address number = 0;
  for (tracked_allocation const& block : blocks) {
    text.add({.time = 0,
              .pointer = ++number,
              .size = block.bytes,
              .stream = {detail::address_of(block.stream),
                         block.stream == nullptr ? detail::logged_stream::synchronous : 0},
              .label = block.label.text(),
              .call_stack = block.stack});
  }
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(start);
  file << text.view();
  file.close();
  std::filesystem::rename(start, start + infix + std::to_string(place));
}

}  // namespace millpond::run
