#include "log/writer/log_writer.hpp"

#include "core/immortal.hpp"
#include "log/writer/log_names.hpp"
#include "log/writer/open_log.hpp"

#include <millpond/core/report.hpp>

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

namespace millpond::detail {

struct open_logs {
  open_logs() {
    std::atexit(&flush_at_exit);
    std::at_quick_exit(&flush_at_exit);
    pthread_atfork([] { immortal<open_logs>().mutex.lock(); },
                   [] { immortal<open_logs>().mutex.unlock(); }, &detach_in_child);
  }

  static std::vector<std::shared_ptr<log_writer>> all() {
    auto& logs = immortal<open_logs>();
    std::vector<std::shared_ptr<log_writer>> alive;
    std::scoped_lock const lock{logs.mutex};
    for (auto const& weak : logs.writers) {
      if (auto writer = weak.lock()) alive.push_back(std::move(writer));
    }
    return alive;
  }

  static void flush_at_exit() {
    immortal<open_logs>().is_exiting = true;
    for (auto const& writer : all()) {
      writer->stop_mapping();
      writer->flush();
    }
  }

  /// A parent's log is abandoned: its lock may be held, and its file is still the parent's.
  static void detach_in_child() {
    immortal<open_logs>().mutex.unlock();
    for (auto const& writer : all()) {
      if (open_log* const parents = writer->log_.exchange(nullptr)) parents->target().abandon();
      writer->has_restarted_ = false;
    }
  }

  std::mutex mutex;
  std::vector<std::weak_ptr<log_writer>> writers;
  std::atomic<bool> is_exiting{false};
};

std::shared_ptr<log_writer> log_writer::open(target const& where,
                                             std::span<log_writer const* const> taken) {
  auto& logs = immortal<open_logs>();
  for (auto& writer : open_logs::all()) {
    bool const is_same =
        writer->target_ == where &&
        (where.stream != nullptr || writer->folder_ == std::filesystem::current_path());
    if (is_same && std::ranges::count(taken, writer.get()) == 0) return std::move(writer);
  }
  auto writer = std::make_shared<log_writer>(where);
  std::scoped_lock const lock{logs.mutex};
  std::erase_if(logs.writers, [](auto const& weak) { return weak.expired(); });
  logs.writers.push_back(writer);
  return writer;
}

log_writer::log_writer(target where)
    : target_{std::move(where)}, folder_{std::filesystem::current_path()} {
  start();
}

log_writer::~log_writer() { delete log_.load(); }

open_log* log_writer::start() {
  bool const is_parents = has_restarted_ && target_.pattern.find("{pid}") == std::string::npos;
  auto* const log = new open_log{
      target_.stream != nullptr ? std::make_unique<destination>(*target_.stream)
                                : std::make_unique<destination>(
                                      folder_ / expand_log_name(target_.pattern, target_.device),
                                      target_.device, is_parents)};
  log->write_header(maps_ && !immortal<open_logs>().is_exiting);
  return log_ = log;
}

open_log* log_writer::current() noexcept {
  if (open_log* const log = log_.load(std::memory_order_acquire)) [[likely]] {
    return log;
  }
  try {
    std::scoped_lock const lock{immortal<open_logs>().mutex};
    return std::exchange(has_restarted_, true) ? log_.load() : start();
  } catch (std::exception const& error) {
    send_report({report_kind::failed_write, error.what()});
    return nullptr;
  }
}

void log_writer::add(logged_call const& call, call_context const& context,
                     failure_details const* failure) noexcept {
  if (open_log* const log = current()) log->add(call, context, failure);
}

void log_writer::flush() noexcept {
  if (open_log* const log = log_.load()) log->flush();
}

void log_writer::stop_mapping() noexcept {
  maps_ = false;
  if (open_log* const log = log_.load()) log->stop_mapping();
}

std::filesystem::path log_writer::file() {
  open_log const* const log = current();
  return log != nullptr ? log->target().file() : std::filesystem::path{};
}

}  // namespace millpond::detail
