#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/stream_ref.hpp>

#include <memory>
#include <string>

namespace millpond {

/// Graphs that share pool memory: what one capture has freed, a later one in the group may take.
/// The program promises to launch them one at a time, in the order of their capture.
///
/// The memory returns to its pools when the graphs and every handle of the group are gone.
class graph_group {
 public:
  /// Handles with the same name are the same group.
  explicit graph_group(std::string const& name);

  /// Adds the capture that `stream` is in. Call it before that capture allocates or frees, or it
  /// throws `std::logic_error`; a stream that is not capturing is an `std::invalid_argument`.
  void add(stream_ref stream) const;

 private:
  struct membership;

  std::shared_ptr<membership const> membership_;
};

}  // namespace millpond

#endif
