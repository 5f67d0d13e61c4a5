// libmillpond_preload.so, which every process of a run loads. It needs only the C library, and does
// nothing until the process calls the driver or starts millpond. Then it loads libmillpond_run.so.

#include "preload/hooks.hpp"
#include "preload/interposer/parameters.hpp"
#include "preload/run_folder.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstring>
#include <string_view>

#define MILLPOND_EXPORT extern "C" [[gnu::visibility("default")]]

namespace millpond::run {
namespace {

using dlsym_function = void* (*)(void*, char const*);

dlsym_function real_dlsym() noexcept {
#ifdef __x86_64__
  constexpr char const* first_version = "GLIBC_2.2.5";
#else
  constexpr char const* first_version = "GLIBC_2.17";
#endif
  static constinit std::atomic<void*> found{nullptr};
  if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", first_version);
  return reinterpret_cast<dlsym_function>(found.load());
}

/// Null unless the process has loaded the driver.
void* driver_symbol(char const* symbol) noexcept {
  void* const driver = dlopen(driver_library, RTLD_LAZY | RTLD_NOLOAD);
  return driver != nullptr ? real_dlsym()(driver, symbol) : nullptr;
}

char const* module_of(void const* code) noexcept {
  Dl_info found{};
  return dladdr(code, &found) != 0 ? found.dli_fname : "";
}

constinit std::atomic<bool> has_started{false};
constinit std::atomic<void* const*> wrappers{nullptr};

/// Threads may race through here. A lock could deadlock with a library's constructor.
[[gnu::noinline]] void start() noexcept {
  char const* const own = module_of(reinterpret_cast<void const*>(&start));
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s/libmillpond_run.so",
                static_cast<int>(std::strrchr(own, '/') - own), own);
  if (void* const library = dlopen(path.data(), RTLD_NOW)) {
    void* const entry = real_dlsym()(library, "millpond_run_start");
    wrappers = reinterpret_cast<decltype(&millpond_run_start)>(entry)();
  } else {
    append_line(errors_file, dlerror());
  }
  has_started = true;
}

enum hook_number : std::size_t {
#define MILLPOND_NUMBER(name, suffix, ...) name##suffix##_number,
  MILLPOND_HOOKS(MILLPOND_NUMBER) lookup_v2_number,
  lookup_v1_number,
  hook_count
};

struct hook {
  char const* symbol;
  char const* name;
  int version;
  void* replacement;
};
extern std::array<hook, hook_count> const hooks;
constinit std::array<std::atomic<void*>, hook_count> originals{};

template <class Function>
Function original(hook_number number) noexcept {
  if (originals[number].load(std::memory_order_relaxed) == nullptr) [[unlikely]] {
    originals[number] = driver_symbol(hooks[number].symbol);
  }
  return reinterpret_cast<Function>(originals[number].load(std::memory_order_relaxed));
}

template <class Function, class... Arguments>
CUresult dispatch(hook_number number, Arguments... arguments) {
  auto const real = original<Function>(number);
  if (real == nullptr) return CUDA_ERROR_NOT_FOUND;
  if (!has_started) [[unlikely]] {
    start();
  }
  void* const* const all = wrappers;
  if (all == nullptr) return real(arguments...);
  return reinterpret_cast<wrapper_of<Function>>(all[number])(real, arguments...);
}

/// Replaces what `cuGetProcAddress` found only if it also gives that for the version and the kind
/// of default stream that a hook was written for.
template <class Function, class... Status>
CUresult look_up(hook_number lookup, char const* name, void** found, int version, cuuint64_t flags,
                 Status... status) {
  auto const real = original<Function>(lookup);
  if (real == nullptr) return CUDA_ERROR_NOT_FOUND;
  CUresult const result = real(name, found, version, flags, status...);
  if (result != CUDA_SUCCESS || *found == nullptr) return result;
  for (std::size_t number = 0; number < hook_count; ++number) {
    hook const& known = hooks[number];
    if (std::strcmp(name, known.name) != 0 || *found == known.replacement) continue;
    void* expected = nullptr;
    real(name, &expected, known.version,
         std::string_view{known.symbol}.ends_with("_ptsz")
             ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
             : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
         Status{}...);
    if (expected != *found) continue;
    originals[number] = expected;
    *found = known.replacement;
    break;
  }
  return result;
}

hook const* hook_for(char const* symbol) noexcept {
  for (hook const& known : hooks) {
    if (std::strcmp(symbol, known.symbol) == 0) return &known;
  }
  return nullptr;
}

/// Whether millpond itself asks. Its calls go straight to the driver, and so are not counted.
bool is_ours(void const* caller) noexcept {
  char const* const path = module_of(caller);
  char const* const slash = std::strrchr(path, '/');
  return std::string_view{slash != nullptr ? slash + 1 : path}.starts_with("libmillpond");
}

/// Whether `dlsym` must answer this itself, through `find_hooked`.
[[gnu::noinline]] bool is_hooked(void* handle, char const* symbol, void const* caller) noexcept {
  // A sanitizer asks for the string functions before they can be called.
  if (handle == RTLD_NEXT || symbol[0] != 'c' || symbol[1] != 'u') return false;
  return hook_for(symbol) != nullptr && !is_ours(caller);
}

[[gnu::noinline]] void* find_hooked(void* handle, char const* symbol) noexcept {
  void* const replacement = hook_for(symbol)->replacement;
  void* const drivers = driver_symbol(symbol);
  void* found = real_dlsym()(handle, symbol);
  // With no driver, a search of the whole process must still fail as it would have.
  if (found == replacement && drivers == nullptr) found = real_dlsym()(RTLD_NEXT, symbol);
  return found != nullptr && found == drivers ? replacement : found;
}

}  // namespace
}  // namespace millpond::run

using namespace millpond::run;

/// The library calls this as it starts a device, since its own calls to the driver are not seen.
MILLPOND_EXPORT void millpond_preload_start() noexcept {
  if (!has_started) start();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/// The real one tells its caller by the return address, for `RTLD_NEXT` and `RTLD_DEFAULT`. So it
/// must be reached by a tail call, for which this file is always optimised.
MILLPOND_EXPORT void* dlsym(void* handle, char const* symbol) noexcept {
  bool const answers = is_hooked(handle, symbol, __builtin_return_address(0));
  using function = void* (*)(void*, char const*) noexcept;
  return (answers ? &find_hooked : reinterpret_cast<function>(real_dlsym()))(handle, symbol);
}

MILLPOND_EXPORT CUresult cuGetProcAddress_v2(char const* name, void** found, int version,
                                             cuuint64_t flags,
                                             CUdriverProcAddressQueryResult* status) {
  return look_up<PFN_cuGetProcAddress_v12000>(lookup_v2_number, name, found, version, flags,
                                              status);
}

// NOLINTNEXTLINE(readability-identifier-naming)
MILLPOND_EXPORT CUresult cuGetProcAddress(char const* name, void** found, int version,
                                          cuuint64_t flags) {
  return look_up<PFN_cuGetProcAddress_v11030>(lookup_v1_number, name, found, version, flags);
}

#define MILLPOND_DEFINE(name, suffix, version, count, wrapper)                            \
  MILLPOND_EXPORT CUresult name##suffix(                                                  \
      MILLPOND_LIST_##count(MILLPOND_PARAMETER, PFN_##name##_v##version)) {               \
    return dispatch<PFN_##name##_v##version>(name##suffix##_number,                       \
                                             MILLPOND_LIST_##count(MILLPOND_ARGUMENT, )); \
  }
MILLPOND_HOOKS(MILLPOND_DEFINE)

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace millpond::run {
namespace {

#define MILLPOND_DESCRIBE(name, suffix, version, ...) \
  {#name #suffix, #name, version, reinterpret_cast<void*>(&name##suffix)},
std::array<hook, hook_count> const hooks{{MILLPOND_HOOKS(MILLPOND_DESCRIBE)  //
                                          MILLPOND_DESCRIBE(cuGetProcAddress, _v2, 12000, )
                                              MILLPOND_DESCRIBE(cuGetProcAddress, , 11030, )}};

}  // namespace
}  // namespace millpond::run
