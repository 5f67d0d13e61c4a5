#include "log/writer/open_log.hpp"

#include "log/writer/signals.hpp"

#include <millpond/core/report.hpp>

#include <absl/strings/str_cat.h>

#include <exception>
#include <mutex>

namespace millpond::detail {

void report_failed_write(std::filesystem::path const& name) noexcept {
  write_signals_blocked const blocked;  // standard error may be the same pipe
  try {
    try {
      throw;
    } catch (std::exception const& error) {
      send_report(
          {report_kind::failed_write,
           absl::StrCat("cannot write the log ", name.empty() ? "to its stream" : name.c_str(),
                        ": ", error.what(), ". It ends here")});
    }
  } catch (...) {
    send_report({report_kind::failed_write, "cannot write a log. It ends here"});
  }
}

template <class Step>
void open_log::in_turn(Step step) noexcept {
  std::unique_lock turn{lock_};
  try {
    if (!has_failed_) step();
  } catch (...) {
    has_failed_ = true;
    target_->unmap();
    turn.unlock();  // the handler may allocate
    report_failed_write(target_->file());
  }
}

void open_log::write_text() {
  target_->write(text_.view());
  text_.clear();
}

void open_log::write_header(bool maps) noexcept {
  in_turn([&] {
    write_text();
    target_->flush();
    if (maps) target_->map();
  });
}

void open_log::add(logged_call const& call, call_context const& context,
                   failure_details const* failure) noexcept {
  in_turn([&] {
    if (context.is_muted.load(std::memory_order_relaxed)) return;
    growing_.pass(call, [&](logged_call const& next) {
      text_.add(next, context, failure);
      write_text();
    });
  });
}

void open_log::flush() noexcept {
  in_turn([&] { target_->flush(); });
}

void open_log::stop_mapping() noexcept {
  in_turn([&] { target_->unmap(); });
}

}  // namespace millpond::detail
