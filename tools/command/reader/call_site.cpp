#include "command/reader/call_site.hpp"

#include "diagnostics/symbolizer.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <span>
#include <string_view>

namespace millpond::detail {

frame_origin origin_of(stack_frame const& frame) {
  using origin = frame_origin;
  if (is_python(frame)) {
    if (starts_with_any(short_file(frame), {"torch/", "cupy/", "numba/", "rmm/", "millpond/"}) ||
        starts_with_any(frame.file, {"<frozen ", "<eval_with_key>", "<__array_function__"}) ||
        contains_any(frame.file, {"/torchinductor_", "/python/millpond/"})) {
      return origin::framework_python;
    }
    if (contains_any(frame.file, {"-packages/"})) return origin::installed_python;
    return contains_any(frame.file, {"/lib/python3", "/lib64/python3"}) ? origin::framework_python
                                                                        : origin::own_python;
  }
  std::string const function = short_function(frame);
  if (starts_with_any(function, {"torch::autograd::generated::", "torch::autograd::Accumulate"}))
    return origin::operation;
  if (starts_with_any(function, {"torch::unwind", "torch::CapturedTraceback", "torch::cuda::",
                                 "c10::", "at::detail::", "std::", "millpond::", "rmm::mr::", "_",
                                 "Py", "clone", "start_thread", "execute_native_thread"}) ||
      contains_any(frame.file, {"/include/c++/", "Python/", "Objects/", "Modules/"}) ||
      starts_with_any(short_file({.module = frame.module}),
                      {"python", "libpython", "libc.", "libstdc++", "libmillpond", "libcudart"})) {
    return origin::plumbing;
  }
  if (starts_with_any(function, {"at::", "torch::", "thrust::", "cub::", "cuda::", "rmm::"}) ||
      contains_any(frame.file,
                   {"/usr/include/", "/thrust/", "/cub/", "/include/rmm/", "/cuda_runtime.h"}) ||
      contains_any(frame.module, {"-packages/", "/usr/lib", "/usr/local/cuda"})) {
    return origin::native_library;
  }
  if (frame.line > 0) return origin::own_native;
  return frame.module.empty() ? origin::native_library : origin::own_without_line;
}

call_site call_site_finder::find(std::uint32_t stack) {
  while (origins_.size() < stacks_.frame_count())
    origins_.push_back(origin_of(stacks_.frame(origins_.size())));
  auto const rank = [&](std::uint32_t frame) { return origins_[frame]; };
  std::span<std::uint32_t const> const frames = stacks_.stack(stack);
  auto const own = std::ranges::max_element(frames, {}, rank);
  auto const library = std::ranges::max_element(frames.begin(), own, {}, rank);
  bool const has_library = library != own && rank(*library) != frame_origin::plumbing;
  return {*own, has_library ? std::optional{*library} : std::nullopt};
}

bool is_python(stack_frame const& frame) {
  // A script's name may have no ending, as may a notebook's cell.
  std::string_view const name = std::string_view{frame.file}.substr(frame.file.rfind('/') + 1);
  return name.ends_with(".py") || frame.file.starts_with('<') ||
         (frame.module.empty() && frame.line > 0 && !name.empty() && !contains_any(name, {"."}) &&
          !contains_any(frame.file, {"/include/"}));
}

std::string short_file(stack_frame const& frame) {
  constexpr std::string_view installed = "-packages/";
  std::string const& path = frame.file.empty() ? frame.module : frame.file;
  std::size_t const package = frame.file.rfind(installed);
  return path.substr(package != std::string::npos ? package + installed.size()
                                                  : path.rfind('/') + 1);
}

std::string short_function(stack_frame const& frame) {
  if (is_python(frame)) return frame.function;
  std::string kept;
  int depth = 0;
  for (char const letter : absl::StrReplaceAll(
           frame.function,
           {{"(anonymous namespace)::", ""}, {" const", ""}, {"operator ", "operator_"}})) {
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) kept += letter;
    if (letter == '>' || letter == ')') --depth;
  }
  if (depth != 0) return frame.function;    // unbalanced, as in operator<
  return kept.substr(kept.rfind(' ') + 1);  // a template's name starts with its return type
}

std::string describe(stack_frame const& frame) {
  std::string const function = short_function(frame);
  std::string place = short_file(frame);
  if (frame.line > 0) {
    absl::StrAppend(&place, ":", frame.line);
  } else if (frame.file.empty() && !frame.module.empty()) {
    absl::StrAppend(&place, "+0x", absl::Hex(frame.offset));
  }
  if (place.empty() && function.empty()) return "?";
  return absl::StrCat(place, place.empty() || function.empty() ? "" : " ", function);
}

}  // namespace millpond::detail
