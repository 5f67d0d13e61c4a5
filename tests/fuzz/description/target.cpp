// Any text is refused with the place of its mistake, or builds a stack that serves a block, names
// itself by text that builds the same stack, and gives everything back.

#include "fuzz/target.hpp"

#include "config/description.hpp"
#include "core/address.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/report.hpp>
#include <millpond/driver/device.hpp>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

namespace millpond::test {
namespace {

using namespace detail;
namespace fs = std::filesystem;

/// The current folder while a stack lives, and so the place of its logs.
class scratch_folder {
 public:
  scratch_folder() {
    require(mkdtemp(path_.data()) != nullptr, "a temporary folder can be made");
    fs::current_path(path_);
  }
  scratch_folder(scratch_folder const&) = delete;
  scratch_folder& operator=(scratch_folder const&) = delete;
  ~scratch_folder() {
    fs::current_path(before_);
    fs::remove_all(path_);
  }

 private:
  fs::path before_ = fs::current_path();
  std::string path_ = fs::absolute(fs::temp_directory_path() / "millpond_fuzz_XXXXXX");
};

template <class Predicate>
bool any_layer(stack_plan const& plan, Predicate matches) {
  return std::ranges::any_of(plan.layers, [&](planned_layer const& layer) {
    return matches(layer) || std::ranges::any_of(layer.stack_options, [&](auto const& option) {
             return any_layer(option.plan, matches);
           });
  });
}

bool is_logger(planned_layer const& layer) {
  return layer.entry->name == "logging" || layer.entry->name == "flight_recorder";
}

bool names_another_folder(planned_layer const& layer) {
  return layer.options.text("file").value_or("").find('/') != std::string::npos;
}

/// A guard writes every byte that is asked of it, and the device's size does not bound the host's.
bool may_fill_the_host(stack_plan const& plan) {
  auto const has = [&](std::string_view name) {
    return any_layer(plan, [&](planned_layer const& layer) { return layer.entry->name == name; });
  };
  return has("guard") && (has("pinned") || has("system") || has("managed"));
}

std::optional<stack_plan> parse(std::string_view text, stack_form form) {
  try {
    return parse_description(text, form);
  } catch (std::invalid_argument const& error) {
    std::string_view const message = error.what();
    require(text.size() > max_description_bytes ||
                (message.find(" at column ") != std::string_view::npos && message.ends_with('^')),
            "a mistake gets its place", message);
    return std::nullopt;
  }
}

/// Empty if the device or the file system cannot give what it asks for.
layer_share build(stack_plan const& plan, std::string_view text) {
  try {
    return build_stack(plan, plan.access);
  } catch (out_of_memory const&) {
    return {};
  } catch (cuda_error const& error) {
    constexpr int not_supported = 801;
    require(error.code() == not_supported, "no call of the driver fails", error.what());
    return {};
  } catch (std::system_error const&) {
    return {};
  } catch (std::invalid_argument const& error) {
    require(text.find('%') != std::string_view::npos,
            "only a percentage is found wrong once building has begun", error.what());
    return {};
  }
}

void use(layer& stack) {
  for (std::size_t const bytes : {1U, 5000U}) {
    try {
      void* const block = stack.allocate(stream_ref::none(), bytes, default_alignment);
      require(block != nullptr && address_of(block) % default_alignment == 0, "a block is aligned");
      stack.deallocate(stream_ref::none(), block, bytes, default_alignment);
    } catch (out_of_memory const&) {
      // A stack may have any limit.
    }
  }
}

/// Builds the stack, uses it and drops it. Empty if it cannot be built.
std::string name_after_use(stack_plan const& plan, std::string_view text) {
  std::optional<scratch_folder> folder;
  if (any_layer(plan, is_logger)) folder.emplace();
  layer_share const stack = build(plan, text);
  if (!stack) return {};
  use(*stack);
  return stack->describe();
}

void build_twice(stack_plan const& plan, std::string_view text) {
  std::string const name = name_after_use(plan, text);
  if (name.empty()) return;
  std::optional<stack_plan> const named = parse(name, stack_form::whole);
  require(named.has_value(), "a stack's name is a description", name);
  require(!any_layer(*named, names_another_folder), "a log keeps its name", name);
  require(name_after_use(*named, name) == name, "a stack's name builds the same stack", name);
}

void check(std::string_view text) {
  static bool const is_ready = [] {
    select_device("simulated(memory=256MiB)");
    set_report_handler(
        [](report const& fault) { require(false, "nothing is reported", fault.message); });
    return device_is_simulated();
  }();
  require(is_ready, "the device is simulated");

  parse(text, stack_form::adaptors_only);
  std::optional<stack_plan> const plan = parse(text, stack_form::whole);
  if (!plan || any_layer(*plan, names_another_folder) || may_fill_the_host(*plan)) return;
  build_twice(*plan, text);
  simulated::live_objects const left = simulated::count_live_objects();
  require(left.device_bytes + left.allocations + left.reservations + left.driver_pools == 0,
          "a stack gives everything back");
}

}  // namespace
}  // namespace millpond::test

int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  millpond::test::check({reinterpret_cast<char const*>(data), size});
  return 0;
}
