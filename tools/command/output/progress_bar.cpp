#include "command/output/progress_bar.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace millpond::command {

using namespace std::chrono_literals;

progress_bar::progress_bar(std::string title)
    : title_{std::move(title)},
      is_wanted_{isatty(STDERR_FILENO) != 0},
      next_draw_{std::chrono::steady_clock::now() + 500ms} {}

progress_bar::~progress_bar() {
  if (is_shown_) std::fputs("\r\033[K", stderr);
}

void progress_bar::show(double fraction) {
  if (!is_wanted_ || std::chrono::steady_clock::now() < next_draw_) return;
  next_draw_ = std::chrono::steady_clock::now() + 100ms;
  is_shown_ = true;
  constexpr int width = 30;
  fraction = std::clamp(fraction, 0.0, 1.0);
  std::string const filled(static_cast<std::size_t>(fraction * width), '#');
  std::fprintf(stderr, "\r%s [%-*s] %3.0f%%\033[K", title_.c_str(), width, filled.c_str(),
               100 * fraction);
}

}  // namespace millpond::command
