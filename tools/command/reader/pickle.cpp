#include "command/reader/pickle.hpp"

#include "command/reader/bad_log.hpp"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace millpond::detail {
namespace {

/// Named as in Python's `pickletools`.
enum class opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  empty_set = 0x8f,
  additems = 0x90,
  frozenset = 0x91,
  memoize = 0x94,
  frame = 0x95,
};

}  // namespace

class pickle::machine {
 public:
  explicit machine(pickle& result) : result_{result} {}

  value run() {
    for (;;) {
      auto const code = static_cast<opcode>(number(1));
      if (code == opcode::stop) return top();
      if (!push_plain(code) && !build(code) && !remember(code)) {
        throw bad_log{absl::StrFormat(
            "byte %d: the pickle holds more than plain values (opcode 0x%02x), so it is no PyTorch "
            "memory snapshot. Nothing in it was run",
            at_ - 1, static_cast<unsigned>(code))};
      }
    }
  }

 private:
  bool push_plain(opcode code) {
    switch (code) {
      case opcode::proto:
        return skip(1);
      case opcode::frame:
        return skip(8);
      case opcode::none:
        return push({});
      case opcode::binfloat:
        return skip(8) && push({});
      case opcode::newtrue:
        return push_integer(1);
      case opcode::newfalse:
        return push_integer(0);
      case opcode::binint1:
        return push_integer(number(1));
      case opcode::binint2:
        return push_integer(number(2));
      case opcode::binint:
        return push_integer(signed_number(4));
      case opcode::long1:
        return push_integer(signed_number(number(1)));
      case opcode::short_binunicode:
      case opcode::short_binbytes:
        return push_text(number(1));
      case opcode::binunicode:
      case opcode::binbytes:
        return push_text(number(4));
      default:
        return false;
    }
  }

  bool build(opcode code) {
    switch (code) {
      case opcode::mark:
        marks_.push_back(stack_.size());
        return true;
      case opcode::empty_dict:
        return make(kind::dict, 0);
      case opcode::empty_list:
      case opcode::empty_set:
      case opcode::empty_tuple:
        return make(kind::list, 0);
      case opcode::tuple1:
        return make(kind::list, 1);
      case opcode::tuple2:
        return make(kind::list, 2);
      case opcode::tuple3:
        return make(kind::list, 3);
      case opcode::tuple:
      case opcode::frozenset:
        return make(kind::list, count_since_mark());
      case opcode::append:
        return add_to(kind::list, 1);
      case opcode::appends:
      case opcode::additems:
        return add_to(kind::list, count_since_mark());
      case opcode::setitem:
        return add_to(kind::dict, 2);
      case opcode::setitems:
        return add_to(kind::dict, count_since_mark());
      default:
        return false;
    }
  }

  bool remember(opcode code) {
    switch (code) {
      case opcode::memoize:
        return put(memo_.size());
      case opcode::binput:
        return put(number(1));
      case opcode::long_binput:
        return put(number(4));
      case opcode::binget:
        return get(number(1));
      case opcode::long_binget:
        return get(number(4));
      default:
        return false;
    }
  }

  void require(bool is_sound) const {
    if (!is_sound) throw bad_log{absl::StrFormat("byte %d: the pickle is damaged", at_ - 1)};
  }
  bool skip(std::size_t bytes) {
    if (bytes > result_.bytes_.size() - at_) throw bad_log{"the pickle ends early"};
    at_ += bytes;
    return true;
  }
  /// Little-endian, and only the low 64 bits.
  std::uint64_t number(std::size_t bytes) {
    skip(bytes);
    std::uint64_t low = 0;
    std::memcpy(&low, result_.bytes_.data() + at_ - bytes, std::min(bytes, sizeof low));
    return low;
  }
  std::uint64_t signed_number(std::size_t bytes) {
    std::uint64_t const low = number(bytes);
    bool const extends = bytes != 0 && bytes < sizeof low && (low >> (8 * bytes - 1)) != 0;
    return extends ? low | (~std::uint64_t{0} << (8 * bytes)) : low;
  }

  bool push(value item) {
    stack_.push_back(item);
    return true;
  }
  bool push_integer(std::uint64_t integer) { return push({kind::integer, 0, integer}); }
  bool push_text(std::size_t length) {
    return skip(length) && push({kind::text, static_cast<std::uint32_t>(length), at_ - length});
  }
  [[nodiscard]] value top() const {
    require(!stack_.empty());
    return stack_.back();
  }

  std::size_t count_since_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    std::size_t const count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }
  void move_top(std::size_t count, std::vector<value>& container) {
    require(count <= stack_.size());
    container.insert(container.end(), stack_.end() - static_cast<std::ptrdiff_t>(count),
                     stack_.end());
    stack_.resize(stack_.size() - count);
  }
  bool make(kind type, std::size_t count) {
    move_top(count, result_.containers_.emplace_back());
    return push({type, 0, result_.containers_.size() - 1});
  }
  bool add_to(kind type, std::size_t count) {
    require(count < stack_.size() && (type != kind::dict || count % 2 == 0));
    value const container = stack_[stack_.size() - count - 1];
    require(container.type == type);
    move_top(count, result_.containers_[container.number]);
    return true;
  }

  bool put(std::size_t index) {
    require(index <= memo_.size() + 1);  // Python counts from 0 or 1, and skips no number
    memo_.resize(std::max(memo_.size(), index + 1));
    memo_[index] = top();
    return true;
  }
  bool get(std::size_t index) {
    require(index < memo_.size());
    return push(memo_[index]);
  }

  pickle& result_;
  std::size_t at_ = 0;
  std::vector<value> stack_;
  std::vector<std::size_t> marks_;
  std::vector<value> memo_;
};

pickle::pickle(std::string_view bytes) : bytes_{bytes}, root_{machine{*this}.run()} {}

std::string_view pickle::text(value of) const noexcept {
  return of.type == kind::text ? std::string_view{bytes_.data() + of.number, of.length}
                               : std::string_view{};
}

std::span<pickle::value const> pickle::items(value list) const noexcept {
  if (list.type != kind::list) return {};
  return containers_[list.number];
}

pickle::value pickle::find(value dict, std::string_view key) const noexcept {
  if (dict.type != kind::dict) return {};
  std::vector<value> const& entries = containers_[dict.number];
  for (std::size_t index = 0; index < std::min<std::size_t>(entries.size(), 128); index += 2) {
    if (text(entries[index]) == key) return entries[index + 1];
  }
  return {};
}

}  // namespace millpond::detail
