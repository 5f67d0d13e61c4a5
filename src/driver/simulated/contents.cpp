#include "driver/simulated/contents.hpp"

#include <cstring>
#include <utility>
#include <vector>

namespace millpond::detail::simulated {
namespace {

void set_bytes(address to, std::byte value, std::size_t bytes) {
  std::memset(pointer_to(to), std::to_integer<int>(value), bytes);
}

bool bytes_equal(address begin, std::byte value, std::size_t bytes) {
  auto const* const first = static_cast<std::byte const*>(pointer_to(begin));
  return *first == value && std::memcmp(first, first + 1, bytes - 1) == 0;
}

}  // namespace

void contents::apply_paint(address from, std::size_t bytes) {
  addresses_.visit(from, bytes, [&](region const& source, address begin, address end) {
    paint_.visit(source.physical_range(begin, end), [&](byte_range part, std::byte const* value) {
      if (value != nullptr) {
        set_bytes(source.begin + (part.begin - source.physical), *value, part.size());
      }
    });
  });
}

void contents::expose(region& shared) {
  apply_paint(shared.begin, shared.bytes);
  strip_paint(shared.begin, shared.bytes);
  shared.is_shared = true;
}

bool contents::copy_paint(address to, address from, std::size_t bytes) {
  std::vector<std::pair<std::size_t, std::byte>> runs;
  std::size_t painted = 0;
  addresses_.visit(from, bytes, [&](region const& source, address begin, address end) {
    paint_.visit(source.physical_range(begin, end), [&](byte_range part, std::byte const* value) {
      if (value != nullptr) painted += runs.emplace_back(part.size(), *value).first;
    });
  });
  if (painted != bytes) return false;
  for (auto const& [size, value] : runs) paint(std::exchange(to, to + size), value, size);
  return true;
}

void contents::copy(address to, address from, std::size_t bytes) {
  if (copy_paint(to, from, bytes)) return;
  apply_paint(from, bytes);
  strip_paint(to, bytes);
  std::memmove(pointer_to(to), pointer_to(from), bytes);
}

void contents::fill(address to, std::byte value, std::size_t bytes) {
  strip_paint(to, bytes);
  set_bytes(to, value, bytes);
}

void contents::paint(address to, std::byte value, std::size_t bytes) {
  bool const known =
      addresses_.visit(to, bytes, [&](region const& part, address from, address end) {
        if (part.is_seen_outside()) {
          set_bytes(from, value, end - from);
        } else {
          paint_.assign(part.physical_range(from, end), value);
        }
      });
  if (!known) set_bytes(to, value, bytes);
}

bool contents::all_equal(address begin, std::byte value, std::size_t bytes) {
  bool equal = true;
  bool const known =
      addresses_.visit(begin, bytes, [&](region const& in, address from, address to) {
        paint_.visit(in.physical_range(from, to), [&](byte_range part, std::byte const* painted) {
          equal = equal && (painted != nullptr ? *painted == value
                                               : bytes_equal(in.begin + (part.begin - in.physical),
                                                             value, part.size()));
        });
      });
  return known ? equal : bytes_equal(begin, value, bytes);
}

void contents::strip_paint(address begin, std::size_t bytes) {
  addresses_.visit(begin, bytes, [&](region const& part, address from, address to) {
    paint_.erase(part.physical_range(from, to));
  });
}

}  // namespace millpond::detail::simulated
