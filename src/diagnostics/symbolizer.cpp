#include "diagnostics/symbolizer.hpp"

#include "core/address.hpp"
#include "core/immortal.hpp"
#include "diagnostics/loaded_segment.hpp"
#include "diagnostics/object_file.hpp"

#include <cxxabi.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <unordered_map>

namespace millpond::detail {
namespace {

std::string demangled(std::string const& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  std::unique_ptr<char, void (*)(void*)> const name{
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : symbol;
}

/// Whether a call in the user's program is to a function of our public headers.
bool is_in_our_headers(source_call const& call) {
  if (!call.file.empty()) return contains_any(call.file, {"include/millpond/"});
  return starts_with_any(call.symbol,
                         {"_ZN8millpond", "_ZNK8millpond", "_ZZN8millpond", "_ZZNK8millpond"}) &&
         !contains_any(call.symbol, {"8millpond4test", "8millpond12_GLOBAL__N_"});
}

constinit std::atomic<void const*> bindings{nullptr};

class symbolizer {
 public:
  symbolizer() {
    auto const unlock = [] { immortal<symbolizer>().mutex_.unlock(); };
    pthread_atfork([] { immortal<symbolizer>().mutex_.lock(); }, unlock, unlock);
  }

  std::vector<resolved_frame> resolve(void* return_address) {
    std::scoped_lock const lock{mutex_};
    if (auto const known = seen_.find(return_address); known != seen_.end()) return known->second;
    // A return address may be on the line after its call.
    address const code = address_of(return_address) - 1;
    loaded_segment const holder = segment_of(pointer_to(code));
    if (holder.path == nullptr) return {{.frame = {.offset = code}, .ours = false}};

    bool const in_program = *holder.path == '\0';
    std::string const path = in_program ? "/proc/self/exe" : holder.path;
    stack_frame const place{.module = in_program ? program_invocation_name : path,
                            .offset = code - holder.bias};
    if (holder.holds(reinterpret_cast<void const*>(&demangled)) || holder.holds(bindings) ||
        contains_any(path, {"libmillpond_preload.so", "libmillpond_run.so"})) {
      return seen_[return_address] = {{place, true}};
    }

    std::vector<resolved_frame> frames;
    for (source_call const& call :
         files_.try_emplace(path, path).first->second.calls_at(place.offset)) {
      frames.push_back({{demangled(call.symbol), call.file, call.line, place.module, place.offset},
                        is_in_our_headers(call)});
    }
    return seen_[return_address] = frames;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, object_file> files_;
  std::unordered_map<void*, std::vector<resolved_frame>> seen_;
};

}  // namespace

void count_module_as_ours(void const* code) { bindings = code; }

void start_symbolizer() { static_cast<void>(immortal<symbolizer>()); }

std::vector<resolved_frame> resolve(void* return_address) {
  return immortal<symbolizer>().resolve(return_address);
}

}  // namespace millpond::detail
