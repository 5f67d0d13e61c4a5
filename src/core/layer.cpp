#include "core/reporting.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/resource.hpp>
#include <millpond/core/user_layer.hpp>

#include <absl/strings/str_cat.h>
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace millpond::detail {

void* layer::grow(stream_ref /*stream*/, void* /*block*/, std::size_t /*bytes*/,
                  std::size_t /*new_bytes*/, std::size_t /*alignment*/) {
  return nullptr;
}

bool layer::deallocate_unsized(stream_ref stream, void* block) noexcept {
  std::size_t const bytes = size_of(block);
  return bytes != 0 && try_deallocate(*this, stream, block, bytes, default_alignment);
}

void layer::record_use(void* /*block*/, stream_ref /*stream*/) {
  throw std::logic_error{absl::StrCat(
      "\"", name(),
      "\" cannot record_use: put a pool over it, or order the streams before the free")};
}

void layer::trim() {
  for (layer* const upstream : upstreams()) upstream->trim();
}

memory_usage layer::usage() {
  memory_usage total;
  for (layer* const upstream : upstreams()) {
    memory_usage const part = upstream->usage();
    total.live += part.live;
    total.reserved += part.reserved;
    total.peak_live += part.peak_live;
    total.peak_reserved += part.peak_reserved;
    total.largest_free_block = std::max(total.largest_free_block, part.largest_free_block);
    total.asleep += part.asleep;
    total.saved += part.saved;
  }
  return total;
}

void layer::prepare(sleep_transaction& /*change*/) {
  throw std::logic_error{absl::StrCat(
      "\"", describe(),
      "\" cannot sleep: that takes a pool straight over \"virtual\", with only adaptors above it")};
}

std::string layer::describe() const {
  std::vector<layer*> const below = upstreams();
  std::string own = name();
  if (below.empty()) return own;
  return absl::StrCat(own, own.empty() ? "" : " | ", below.front()->describe());
}

void check_alignment(std::size_t alignment) {
  if (!is_power_of_two(alignment) || alignment > max_alignment) {
    throw std::invalid_argument{absl::StrCat("alignment must be a power of two up to ",
                                             format_bytes(max_alignment), ", not ", alignment)};
  }
}

void refuse_unless_empty(layer const& stack, std::size_t bytes, std::size_t alignment) {
  check_alignment(alignment);
  if (bytes != 0) {
    throw out_of_memory{{.stack = stack.describe(),
                         .requested = bytes,
                         .cause = "no device has that much: is the size negative?"}};
  }
}

void rethrow_as_out_of_memory(layer const& owner, std::size_t bytes) {
  try {
    throw;
  } catch (out_of_memory& ours) {
    ours.set_stack(owner.describe());
    throw;
  } catch (std::bad_alloc const& foreign) {
    throw out_of_memory{{.stack = owner.describe(), .requested = bytes, .cause = foreign.what()}};
  }
}

std::string readable_name(std::type_info const& type) {
  std::unique_ptr<char, void (*)(void*)> const name{
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : type.name();
}

}  // namespace millpond::detail
