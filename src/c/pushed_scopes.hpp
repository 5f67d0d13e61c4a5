#pragma once

#include "c/per_thread.hpp"
#include "c/status.hpp"

#include <forward_list>
#include <stdexcept>
#include <string_view>

// C has no destructors, so each thread keeps the labels and tags that it has pushed, latest first.
namespace millpond::detail {

template <class Scope>
millpond_status push_scope(char const* name) {
  return status_of([&] {
    per_thread<std::forward_list<Scope>>().emplace_front(std::string_view{required(name, "name")});
  });
}

template <class Scope>
millpond_status pop_scope(char const* message_if_none) {
  return status_of([&] {
    auto& pushed = per_thread<std::forward_list<Scope>>();
    if (pushed.empty()) throw std::invalid_argument{message_if_none};
    pushed.pop_front();
  });
}

}  // namespace millpond::detail
