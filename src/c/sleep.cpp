// Tags, sleep and wake.

#include "c/per_thread.hpp"
#include "c/stack_handle.hpp"
#include "c/status.hpp"

#include <millpond/core/tag.hpp>

#include <forward_list>

using namespace millpond;
using namespace millpond::detail;

namespace {

/// The latest first.
using pushed_tags = std::forward_list<scoped_tag>;

tag_choice choice_of(char const* tag) { return tag != nullptr ? tag_choice{tag} : std::nullopt; }

}  // namespace

millpond_status millpond_push_tag(char const* name) {
  return status_of(
      [&] { per_thread<pushed_tags>().emplace_front(std::string_view{required(name, "name")}); });
}

millpond_status millpond_pop_tag() {
  return status_of([] {
    auto& tags = per_thread<pushed_tags>();
    if (tags.empty()) throw std::invalid_argument{"this thread has no tag to pop"};
    tags.pop_front();
  });
}

millpond_status millpond_sleep(millpond_stack const* stack, char const* tag,
                               millpond_contents contents) {
  return status_of(
      [&] { resource_in(stack).sleep(choice_of(tag), {.keep = contents != MILLPOND_DISCARD}); });
}

millpond_status millpond_wake(millpond_stack const* stack, char const* tag) {
  return status_of([&] { resource_in(stack).wake(choice_of(tag)); });
}
