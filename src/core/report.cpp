#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/immortal.hpp"
#include "core/reporting.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/report.hpp>

#include <absl/strings/str_cat.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <stdexcept>

namespace millpond {
namespace {

struct reporter {
  std::mutex mutex;
  report_handler handler;
};

/// One call of stdio, so that threads' reports do not mix.
void write_to_standard_error(std::string_view message) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm local{};
  localtime_r(&now.tv_sec, &local);
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T", &local);
  std::fprintf(stderr, "[%s.%03ld] [millpond] [error] %.*s\n", time.data(), now.tv_nsec / 1'000'000,
               static_cast<int>(message.size()), message.data());
  std::fflush(stderr);
}

/// If even the message cannot be made, `brief` is sent instead.
template <class MakeMessage>
void send_composed(report_kind kind, char const* brief, MakeMessage make_message) noexcept {
  try {
    send_report({kind, make_message()});
  } catch (...) {
    send_report({kind, brief});
  }
}

}  // namespace

report_handler set_report_handler(report_handler handler) {
  auto& state = detail::immortal<reporter>();
  std::scoped_lock const lock{state.mutex};
  return std::exchange(state.handler, std::move(handler));
}

void send_report(report const& fault) noexcept {
  try {
    auto& state = detail::immortal<reporter>();
    std::unique_lock lock{state.mutex};
    report_handler const handler = state.handler;
    lock.unlock();
    if (handler) {
      handler(fault);
    } else {
      write_to_standard_error(fault.message);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): nowhere is left to report to
  }
}

void detail::report_current_exception(char const* action) noexcept {
  try {
    throw;
  } catch (std::exception const& error) {
    auto const* const from_cuda = dynamic_cast<cuda_error const*>(&error);
    if (from_cuda != nullptr && (from_cuda->code() == cuda_shut_down_code || is_forked_child))
      return;
    send_composed(report_kind::failed_call, action,
                  [&] { return absl::StrCat(action, " failed: ", error.what()); });
  } catch (...) {
    send_composed(report_kind::failed_call, action,
                  [&] { return absl::StrCat(action, " failed"); });
  }
}

void detail::report_ignored_free(std::string_view message) noexcept {
  ++ignored_frees;
  send_report({report_kind::bad_free, message});
}

void detail::report_bad_free(layer const& stack, void const* block, std::size_t bytes,
                             std::optional<std::size_t> live_bytes) noexcept {
  ++ignored_frees;
  send_composed(report_kind::bad_free, "ignored a free that matches no live block", [&] {
    return detail::formatted(
        "\"%s\" ignored a free of %d bytes at %p: %s", stack.describe(), bytes, block,
        live_bytes ? absl::StrCat("the block there has ", *live_bytes, " bytes")
                   : "no live block starts there (freed twice, or not from this resource)");
  });
}

void detail::refuse_record_use(std::string_view stack, void const* block) {
  throw std::invalid_argument{
      formatted("record_use: no live block of \"%s\" starts at %p", std::string{stack}, block)};
}

}  // namespace millpond
