#include "diagnostics/object_file.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <ranges>

namespace millpond::detail {
namespace {

// Separate debug files are found by build id: the standard search may download them.
constexpr Dwfl_Callbacks local_files_only{.find_debuginfo = dwfl_build_id_find_debuginfo};

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    visit(child);
  } while (dwarf_siblingof(&child, &child) == 0);
}

std::string text_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  char const* const text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word number_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

std::string symbol_of(Dwarf_Die function) {
  std::string mangled = text_of(function, DW_AT_linkage_name);
  return mangled.empty() ? text_of(function, DW_AT_name) : mangled;
}

std::string path_in(Dwarf_Die unit, char const* file) {
  if (file == nullptr) return {};
  return (std::filesystem::path{text_of(unit, DW_AT_comp_dir)} / file).lexically_normal();
}

source_call line_at(Dwarf_Die unit, Dwarf_Addr at) {
  Dwarf_Line* const row = dwarf_getsrc_die(&unit, at);
  source_call place{.file = path_in(unit, dwarf_linesrc(row, nullptr, nullptr))};
  dwarf_lineno(row, &place.line);
  return place;
}

source_call line_that_calls(Dwarf_Die unit, Dwarf_Die inlined) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  return {.file = path_in(
              unit, dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), nullptr, nullptr)),
          .line = static_cast<int>(number_of(inlined, DW_AT_call_line))};
}

/// Under -gsplit-dwarf, a unit's functions are in a file of their own.
Dwarf_Die with_split_part(Dwarf_Die unit) {
  std::uint8_t kind = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, &kind, nullptr, &split, nullptr, nullptr, nullptr);
  return kind == DW_UT_skeleton && split.addr != nullptr ? split : unit;
}

void add_inlined_calls(Dwarf_Die scope, Dwarf_Addr at, std::vector<Dwarf_Die>& calls) {
  for_each_child(scope, [&](Dwarf_Die child) {
    if (dwarf_haspc(&child, at) != 1) return;
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
    add_inlined_calls(child, at, calls);
  });
}

}  // namespace

object_file::object_file(std::string const& path)
    : session_{dwfl_begin(&local_files_only), &dwfl_end} {
  if (!session_) return;
  module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias_)) != nullptr;) {
    add_ranges(*unit, units_);
  }
  list_symbols();
}

void object_file::list_symbols() {
  for (int index = 0, count = dwfl_module_getsymtab(module_); index < count; ++index) {
    GElf_Sym entry{};
    GElf_Addr begin = 0;
    char const* const name =
        dwfl_module_getsym_info(module_, index, &entry, &begin, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size != 0) {
      symbols_.push_back({begin, begin + entry.st_size, name});
    }
  }
  // Global symbols follow local ones, so of two names for one function the global one is found.
  std::ranges::stable_sort(symbols_, {}, &symbol::begin);
}

char const* object_file::symbol_at(address offset) const {
  auto const after = std::ranges::upper_bound(symbols_, offset, {}, &symbol::begin);
  return after != symbols_.begin() && offset < after[-1].end ? after[-1].name : nullptr;
}

std::vector<source_call> object_file::calls_at(address offset) {
  Dwarf_Addr const at = offset - bias_;
  std::vector<source_call> calls(1);
  if (std::optional<Dwarf_Die> const unit = holder_of(at, units_)) {
    std::vector<Dwarf_Die> const functions = functions_at(*unit, at);
    // A line with no function may be that of any call inlined here. But Clang's -g1 leaves out
    // just the functions that have none.
    bool const is_clangs = text_of(*unit, DW_AT_producer).find("clang") != std::string::npos;
    if (!functions.empty() || is_clangs) calls.back() = line_at(*unit, at);
    for (Dwarf_Die function : std::views::reverse(functions)) {
      calls.back().symbol = symbol_of(function);
      if (dwarf_tag(&function) == DW_TAG_inlined_subroutine) {
        calls.push_back(line_that_calls(*unit, function));
      }
    }
  }
  // Debug information has no qualified name for a function with internal linkage.
  if (!calls.back().symbol.starts_with("_Z")) {
    if (char const* const name = symbol_at(offset)) calls.back().symbol = name;
  }
  return calls;
}

std::vector<Dwarf_Die> object_file::functions_at(Dwarf_Die unit, Dwarf_Addr at) {
  auto [functions, is_new] = functions_of_unit_.try_emplace(unit.cu);
  if (is_new) add_functions(with_split_part(unit), functions->second);
  std::optional<Dwarf_Die> const outermost = holder_of(at, functions->second);
  if (!outermost) return {};
  std::vector<Dwarf_Die> calls{*outermost};
  add_inlined_calls(*outermost, at, calls);
  return calls;
}

void object_file::add_ranges(Dwarf_Die entry, std::vector<code_range>& ranges) {
  code_range range{.entry = entry};
  Dwarf_Addr base = 0;
  for (std::ptrdiff_t next = 0;
       (next = dwarf_ranges(&entry, next, &base, &range.begin, &range.end)) > 0;) {
    // The linker moves the code that it discards to address zero.
    if (range.begin > 1) ranges.push_back(range);
  }
}

void object_file::add_functions(Dwarf_Die parent, std::vector<code_range>& ranges) {
  for_each_child(parent, [&](Dwarf_Die child) {
    if (dwarf_tag(&child) == DW_TAG_subprogram) add_ranges(child, ranges);
    add_functions(child, ranges);
  });
}

std::optional<Dwarf_Die> object_file::holder_of(Dwarf_Addr at,
                                                std::vector<code_range> const& ranges) {
  auto const found = std::ranges::find_if(
      ranges, [at](code_range const& range) { return range.begin <= at && at < range.end; });
  if (found == ranges.end()) return std::nullopt;
  return found->entry;
}

}  // namespace millpond::detail
