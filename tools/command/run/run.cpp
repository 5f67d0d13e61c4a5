#include "command/run/run.hpp"

#include "command/run/child.hpp"
#include "command/run/program_file.hpp"
#include "command/run/results.hpp"
#include "command/subcommands.hpp"
#include "config/description.hpp"
#include "core/device_set.hpp"
#include "log/writer/log_names.hpp"

#include <millpond/config/make_resource.hpp>

#include <absl/strings/match.h>
#include <dlfcn.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace millpond::command {
namespace {

namespace fs = std::filesystem;

static_assert(run::host_place == detail::max_devices);

class temporary_folder {
 public:
  temporary_folder() : path_{absolute(fs::temp_directory_path() / "millpond.XXXXXX")} {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error{errno, std::generic_category(), "cannot make " + path_};
  }
  temporary_folder(temporary_folder const&) = delete;
  temporary_folder& operator=(temporary_folder const&) = delete;
  ~temporary_folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string const& path() const noexcept { return path_; }

 private:
  std::string path_;
};

void set_variable(char const* name, std::optional<std::string> const& value) {
  value ? setenv(name, value->c_str(), 1) : unsetenv(name);
}

std::string variable(char const* name) {
  char const* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string joined(std::string const& first, std::string const& second) {
  return first.empty() || second.empty() ? first + second : first + ":" + second;
}

void set_up_preloading() {
  Dl_info library{};
  dladdr(reinterpret_cast<void const*>(&format_bytes), &library);
  std::string const folder = fs::canonical(library.dli_fname).parent_path() / "millpond" / "run";
  std::string preloaded = folder + "/libmillpond_preload.so";
  if (!fs::exists(preloaded)) throw std::runtime_error{preloaded + " is missing: install again"};
  if (folder.find_first_of(":;") != std::string::npos)
    throw std::runtime_error{"the loader takes no path with a colon or a semicolon: " + folder};
  if (absl::StrContains(folder, ' ')) {  // which would split it in LD_PRELOAD
    set_variable("LD_LIBRARY_PATH", joined(variable("LD_LIBRARY_PATH"), folder));
    preloaded = fs::path{preloaded}.filename();
  }
  // Last, so that the user's own hooks reach ours as they would the driver.
  set_variable("LD_PRELOAD", joined(variable("LD_PRELOAD"), preloaded));
  set_variable("PYTHONPATH", joined(folder, variable("PYTHONPATH")));
  set_variable("ASAN_OPTIONS", joined("verify_asan_link_order=0", variable("ASAN_OPTIONS")));
}

void check_resource(std::string const& text) {
  for (int device = 0; device < detail::max_devices; ++device) {
    std::string_view const stack =
        detail::description_for_device(text, device, detail::max_devices, "--resource");
    if (!provides(check_description(stack), memory_access::device))
      throw std::invalid_argument{"--resource takes a stack of memory that the device can reach"};
  }
}

void pass_on(run_options const& options, std::string const& folder) {
  auto const flag = [](bool is_set) {
    return is_set ? std::optional<std::string>{"1"} : std::nullopt;
  };
  set_variable(run::folder_variable, folder);
  set_variable(run::log_variable,
               options.log ? std::optional{fs::absolute(*options.log).string()} : std::nullopt);
  set_variable(run::limit_variable,
               options.limit ? std::optional{std::to_string(*options.limit)} : std::nullopt);
  set_variable(run::leaks_variable, flag(options.finds_leaks));
  set_variable(run::serve_variable, flag(options.resource.has_value()));
  if (options.resource) set_variable("MILLPOND_RESOURCE", options.resource);
}

}  // namespace

int run_watched(run_options const& options) {
  suppressions const accepted{options.suppression_files};
  if (options.resource) check_resource(*options.resource);
  if (options.log) detail::check_log_name(fs::absolute(detail::expand_log_name(*options.log, 0)));
  check_can_preload(options.program.front());

  ending ended;
  {
    temporary_folder const folder;
    set_up_preloading();
    pass_on(options, folder.path());
    ended = run_to_end(options.program);
    if (!ended.has_started) return ended.status;
    run_results const results = read_results(folder.path(), accepted);
    std::fputs(as_text(results, options.finds_leaks, options.top).c_str(), stderr);
    if (ended.status == success && results.has_leaks()) ended.status = too_much_memory;
    if (ended.status == success && !results.errors.empty()) ended.status = bad_input;
  }
  if (ended.signal != 0) end_by(ended.signal);
  return ended.status;
}

}  // namespace millpond::command
