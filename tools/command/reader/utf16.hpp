#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace millpond::detail {

/// Turns UTF-16 with a byte-order mark, as PowerShell and Excel save it, into UTF-8.
class utf16_decoder {
 public:
  [[nodiscard]] static bool is_marked(std::string_view start) noexcept {
    return start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  }

  utf16_decoder();
  utf16_decoder(utf16_decoder const&) = delete;
  utf16_decoder& operator=(utf16_decoder const&) = delete;
  ~utf16_decoder() { iconv_close(converter_); }

  /// A letter cut by the end of `piece` comes with the next. The result lasts until then.
  [[nodiscard]] std::string_view decode(std::string_view piece);

 private:
  iconv_t converter_;
  std::string waiting_;
  std::string decoded_;
};

}  // namespace millpond::detail
