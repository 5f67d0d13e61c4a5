#include "command/reader/utf16.hpp"

#include "command/reader/bad_log.hpp"

#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace millpond::detail {

utf16_decoder::utf16_decoder() : converter_{iconv_open("UTF-8", "UTF-16")} {
  if (reinterpret_cast<std::intptr_t>(converter_) == -1)
    throw bad_log{"this system cannot read UTF-16: save the log as UTF-8"};
}

std::string_view utf16_decoder::decode(std::string_view piece) {
  waiting_ += piece;
  decoded_.resize(2 * waiting_.size());
  char* from = waiting_.data();
  char* to = decoded_.data();
  std::size_t left = waiting_.size();
  std::size_t room = decoded_.size();
  if (iconv(converter_, &from, &left, &to, &room) == static_cast<std::size_t>(-1) &&
      errno == EILSEQ) {
    throw bad_log{"the UTF-16 text is damaged"};
  }
  waiting_.erase(0, waiting_.size() - left);
  return {decoded_.data(), decoded_.size() - room};
}

}  // namespace millpond::detail
