#pragma once

#include "core/address.hpp"

#include <elfutils/libdwfl.h>

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

struct source_call {
  std::string symbol;  ///< Mangled, if the function has such a name.
  std::string file;
  int line = 0;
};

/// The symbols and debug information of one program or shared library. Not thread-safe.
class object_file {
 public:
  /// A file that cannot be read gives empty results.
  explicit object_file(std::string const& path);

  /// The calls inlined at an address, innermost first, and then the function that holds them.
  [[nodiscard]] std::vector<source_call> calls_at(address offset);

 private:
  struct code_range {
    Dwarf_Addr begin;
    Dwarf_Addr end;
    Dwarf_Die entry;
  };

  struct symbol {
    address begin;
    address end;
    char const* name;
  };

  static void add_ranges(Dwarf_Die entry, std::vector<code_range>& ranges);
  static void add_functions(Dwarf_Die parent, std::vector<code_range>& ranges);
  static std::optional<Dwarf_Die> holder_of(Dwarf_Addr at, std::vector<code_range> const& ranges);

  /// The function at an address, and then each call inlined in the one before.
  [[nodiscard]] std::vector<Dwarf_Die> functions_at(Dwarf_Die unit, Dwarf_Addr at);
  void list_symbols();
  /// Null if no function's symbol covers the address.
  [[nodiscard]] char const* symbol_at(address offset) const;

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr bias_ = 0;
  // libdw's own look-ups by address miss what Clang emits, and read a whole unit each time.
  std::vector<code_range> units_;
  std::unordered_map<Dwarf_CU*, std::vector<code_range>> functions_of_unit_;
  // By address. libdw searches all of them each time, and a framework has half a million.
  std::vector<symbol> symbols_;
};

}  // namespace millpond::detail
