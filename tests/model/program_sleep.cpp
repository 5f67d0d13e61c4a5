#include "model/program.hpp"

#include <millpond/core/errors.hpp>

#include <array>
#include <stdexcept>

namespace millpond::test {
namespace {

constexpr std::array<char const*, 3> tags{"", "weights", "trainer"};

}  // namespace

memory_tag program::any_tag() { return memory_tag{tags[below(tags.size())]}; }

void program::sleep_and_wake() {
  count(event::sleep);
  std::optional<memory_tag> const chosen = one_in(3) ? std::nullopt : std::optional{any_tag()};
  tag_choice const name = chosen ? tag_choice{chosen->name()} : std::nullopt;
  world_.tested.sleep(name);

  asleep_ = chosen;
  for (std::size_t steps = below(12); steps > 0; --steps) {
    if (one_in(6)) {
      world_.tested.trim();
    } else if (one_in(3) && !blocks_.empty()) {
      block const freed = take_any(blocks_);
      if (freed.tag == chosen.value_or(freed.tag)) count(event::free_while_asleep);
      release(freed, freed.user->ref);
    } else if (chosen) {
      allocate_beside_sleeper();
    }
  }
  asleep_.reset();
  try {
    world_.tested.wake(name);
  } catch (out_of_memory const&) {
    count(event::refused_wake);
    for (block const& each : std::exchange(made_meanwhile_, {})) check_and_release(each);
    world_.tested.wake(name);
  }
  for (block const& each : std::exchange(made_meanwhile_, {})) check_and_release(each);
  discard_a_block();
}

void program::allocate_beside_sleeper() {
  scoped_tag const scope{any_tag()};
  actor_ptr const& user = any_actor();
  bool was_refused = false;
  try {
    if (std::optional<block> added = allocate(user, user->ref))
      made_meanwhile_.push_back(std::move(*added));
  } catch (std::logic_error const&) {
    was_refused = true;
  }
  if (was_refused != (current_tag() == asleep_)) {
    world_.add_fault(was_refused ? "a tag that is awake refused" : "a sleeping tag served");
  }
}

/// Under a tag that no graph or other thread has blocks of.
void program::discard_a_block() {
  scoped_tag const scope{"discarded"};
  actor_ptr const& user = any_actor();
  std::optional<block> made = allocate(user, user->ref);
  if (!made) return;
  world_.tested.sleep("discarded", {.keep = false});
  world_.tested.wake("discarded");
  made->value = 0;
  check_and_release(*made);
}

}  // namespace millpond::test
