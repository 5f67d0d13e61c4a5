#pragma once

#include "core/non_copyable.hpp"
#include "core/spin_lock.hpp"
#include "log/writer/call_text.hpp"
#include "log/writer/destination.hpp"
#include "log/writer/growing_blocks.hpp"

#include <memory>

namespace millpond::detail {

/// Writes the calls of any number of threads to a destination, each before it returns. The first
/// write that fails is reported, and ends the log.
class open_log : non_copyable {
 public:
  explicit open_log(std::unique_ptr<destination> target) : target_{std::move(target)} {}

  void write_header(bool maps) noexcept;
  void add(logged_call const& call, call_context const& context,
           failure_details const* failure) noexcept;
  void flush() noexcept;
  void stop_mapping() noexcept;

  [[nodiscard]] destination& target() const noexcept { return *target_; }

 private:
  template <class Step>
  void in_turn(Step step) noexcept;
  void write_text();

  spin_lock lock_;
  bool has_failed_ = false;
  std::unique_ptr<destination> target_;
  growing_blocks growing_;
  call_text text_;
};

/// Sends the report handler the exception being handled, as the end of the log `name`.
void report_failed_write(std::filesystem::path const& name) noexcept;

}  // namespace millpond::detail
