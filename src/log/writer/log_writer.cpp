#include "log/writer/log_writer.hpp"

#include "core/immortal.hpp"
#include "log/writer/pipeline.hpp"

#include <millpond/core/report.hpp>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

thread_local std::uint32_t cached_thread_id = 0;

}  // namespace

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
      if (pipeline* const running = writer->pipeline_.load()) running->stop_buffering();
    }
  }

  /// A parent's pipeline is abandoned: its thread is gone and its locks may be held.
  static void detach_in_child() {
    immortal<open_logs>().mutex.unlock();
    cached_thread_id = 0;
    for (auto const& writer : all()) {
      if (pipeline* const parents = writer->pipeline_.exchange(nullptr))
        parents->target().close_file();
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
  writer->flush();  // the header
  std::scoped_lock const lock{logs.mutex};
  std::erase_if(logs.writers, [](auto const& weak) { return weak.expired(); });
  logs.writers.push_back(writer);
  return writer;
}

log_writer::log_writer(target where)
    : target_{std::move(where)}, folder_{std::filesystem::current_path()} {
  // A stream is the program's: only a call of the program's own may touch it.
  start(target_.stream == nullptr && !immortal<open_logs>().is_exiting);
}

log_writer::~log_writer() { delete pipeline_.load(); }

pipeline* log_writer::start(bool is_buffered) {
  bool const is_parents = has_restarted_ && target_.pattern.find("{pid}") == std::string::npos;
  auto where = target_.stream != nullptr
                   ? std::make_unique<destination>(*target_.stream)
                   : std::make_unique<destination>(
                         folder_ / expand_log_name(target_.pattern, target_.device), target_.device,
                         is_parents);
  return pipeline_ = new pipeline{std::move(where), is_buffered};
}

pipeline* log_writer::restart_in_child() noexcept {
  try {
    std::scoped_lock const lock{immortal<open_logs>().mutex};
    // Unbuffered, because a child tends to end with _exit.
    return std::exchange(has_restarted_, true) ? pipeline_.load() : start(false);
  } catch (std::exception const& error) {
    send_report({report_kind::failed_write, error.what()});
    return nullptr;
  }
}

void log_writer::add(logged_call& call) noexcept {
  if (cached_thread_id == 0) [[unlikely]] {
    cached_thread_id = static_cast<std::uint32_t>(syscall(SYS_gettid));
  }
  call.thread = cached_thread_id;
  pipeline* running = pipeline_.load(std::memory_order_acquire);
  if (running == nullptr) [[unlikely]] {
    running = restart_in_child();
  }
  if (running != nullptr) running->add(call);
}

void log_writer::flush() noexcept {
  if (pipeline* const running = pipeline_.load()) running->flush();
}

std::filesystem::path log_writer::file() {
  pipeline* running = pipeline_.load();
  if (running == nullptr) running = restart_in_child();
  return running != nullptr ? running->target().file() : std::filesystem::path{};
}

}  // namespace millpond::detail
