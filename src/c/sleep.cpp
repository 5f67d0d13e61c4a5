// Tags, sleep and wake.

#include "c/pushed_scopes.hpp"
#include "c/stack_handle.hpp"
#include "c/status.hpp"

#include <millpond/core/tag.hpp>

using namespace millpond;
using namespace millpond::detail;

namespace {

tag_choice choice_of(char const* tag) { return tag != nullptr ? tag_choice{tag} : std::nullopt; }

}  // namespace

millpond_status millpond_push_tag(char const* name) { return push_scope<scoped_tag>(name); }

millpond_status millpond_pop_tag() {
  return pop_scope<scoped_tag>("this thread has no tag to pop");
}

millpond_status millpond_sleep(millpond_stack const* stack, char const* tag,
                               millpond_contents contents) {
  return status_of(
      [&] { resource_in(stack).sleep(choice_of(tag), {.keep = contents != MILLPOND_DISCARD}); });
}

millpond_status millpond_wake(millpond_stack const* stack, char const* tag) {
  return status_of([&] { resource_in(stack).wake(choice_of(tag)); });
}
