#include "config/installed_stacks.hpp"
#include "core/forks.hpp"
#include "core/sleep_transaction.hpp"

#include <millpond/config/device_resource.hpp>

namespace millpond {
namespace {

void change_devices(tag_choice tag, std::optional<sleep_options> options) {
  if (detail::is_forked_child) detail::refuse_forked_child();
  detail::sleep_transaction::run(detail::installed_stacks(), tag, options);
}

}  // namespace

void sleep_devices(tag_choice tag, sleep_options options) { change_devices(tag, options); }

void wake_devices(tag_choice tag) { change_devices(tag, std::nullopt); }

}  // namespace millpond
