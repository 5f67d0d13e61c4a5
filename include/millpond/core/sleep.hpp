#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>

#include <optional>
#include <string_view>

namespace millpond {

/// What `sleep` does with the contents of the blocks.
struct sleep_options {
  bool keep = true;  ///< Save them to the host. If false, the blocks wake zeroed.
};

/// The name of one tag, or no value for all of a stack's memory. The empty name is that of the
/// untagged blocks.
using tag_choice = std::optional<std::string_view>;

namespace detail {

void sleep_stack(layer& stack, tag_choice tag, sleep_options options);
void wake_stack(layer& stack, tag_choice tag);

/// Makes a call of a user's own `sleep` or `wake` part of a transaction.
void prepare_user(sleep_transaction& change, void* user,
                  void (*sleep)(void*, tag_choice, sleep_options), void (*wake)(void*, tag_choice));

}  // namespace detail
}  // namespace millpond

#endif
