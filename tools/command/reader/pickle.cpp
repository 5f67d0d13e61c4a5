#include "command/reader/pickle.hpp"

#include "command/reader/bad_log.hpp"

#include <millpond/core/units.hpp>

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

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
  machine(pickle& result, input& source, hook& objects)
      : result_{result}, source_{source}, objects_{objects}, rest_{source.window()} {}

  [[gnu::flatten]] value run() {
    for (;;) {
      auto const code = static_cast<opcode>(number(1));
      if (code == opcode::stop) return finish(top());
      if (!remember(code) && !push_plain(code) && !build(code)) {
        throw bad_log{absl::StrFormat(
            "byte %d: the pickle holds more than plain values (opcode 0x%02x), so it is no PyTorch "
            "memory snapshot. Nothing in it was run",
            at_ - 1, static_cast<unsigned>(code))};
      }
    }
  }

 private:
  static constexpr std::size_t no_memo = ~std::size_t{0};

  /// A container that may still gain items. It is whole once it is put in another, or fetched from
  /// the memo.
  struct unfinished {
    kind type;
    std::size_t memo;
    std::size_t stack_place;
    std::vector<value> contents;
  };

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
  /// The view lasts until the next call.
  std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) [[unlikely]] {
      read_more(bytes);
    }
    at_ += bytes;
    rest_.remove_prefix(bytes);
    return {rest_.data() - bytes, bytes};
  }
  [[gnu::noinline]] void read_more(std::size_t bytes) {
    if (at_ + bytes > max_pickle_bytes) {
      throw bad_log{"the snapshot is larger than the limit of " + format_bytes(max_pickle_bytes)};
    }
    source_.consume(source_.window().size() - rest_.size());
    while (source_.window().size() < bytes) {
      if (!source_.extend()) throw bad_log{"the pickle ends early"};
    }
    rest_ = source_.window();
  }
  bool skip(std::size_t bytes) { return take(bytes).size() == bytes; }
  /// Little-endian, and only the low 64 bits.
  std::uint64_t number(std::size_t bytes) {
    std::uint64_t low = 0;
    std::memcpy(&low, take(bytes).data(), std::min(bytes, sizeof low));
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
  bool push_integer(std::uint64_t integer) {
    value const made{kind::integer, integer};
    return push(made.number == integer ? made : value{});
  }
  bool push_text(std::size_t length) { return push(result_.make_text(take(length))); }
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
  void move_top(std::size_t count, std::vector<value>& contents) {
    require(count <= stack_.size());
    for (value const item : std::span{stack_}.last(count)) contents.push_back(finish(item));
    stack_.resize(stack_.size() - count);
  }
  bool make(kind type, std::size_t count) {
    if (free_numbers_.empty()) {
      free_numbers_.push_back(unfinished_.size());
      unfinished_.emplace_back();
    }
    value const made{kind::unfinished, free_numbers_.back()};
    free_numbers_.pop_back();
    unfinished& container = unfinished_[made.number];
    move_top(count, container.contents);
    container.type = type;
    container.memo = no_memo;
    container.stack_place = stack_.size();
    return push(made);
  }
  bool add_to(kind type, std::size_t count) {
    require(count < stack_.size() && (type != kind::dict || count % 2 == 0));
    value const container = stack_[stack_.size() - count - 1];
    require(container.type == kind::unfinished && unfinished_[container.number].type == type);
    move_top(count, unfinished_[container.number].contents);
    return true;
  }

  value finish(value item) {
    return item.type == kind::unfinished ? finish_container(item.number) : item;
  }
  [[gnu::noinline]] value finish_container(std::size_t index) {
    unfinished& container = unfinished_[index];
    std::optional<value> whole = objects_.replace(container.type, container.contents);
    if (!whole) {
      whole = value{container.type, result_.containers_.size()};
      result_.containers_.push_back(std::move(container.contents));
    }
    container.contents.clear();
    free_numbers_.push_back(index);
    if (container.memo != no_memo) memo_[container.memo] = *whole;
    return stack_[container.stack_place] = *whole;
  }

  bool put(std::size_t index) {
    require(index <= memo_.size() + 1);  // Python counts from 0 or 1, and skips no number
    while (memo_.size() <= index) memo_.emplace_back();
    require(memo_[index].type != kind::unfinished);
    if (value const item = top(); item.type == kind::unfinished)
      require(std::exchange(unfinished_[item.number].memo, index) == no_memo);
    memo_[index] = top();
    return true;
  }
  bool get(std::size_t index) {
    require(index < memo_.size());
    return push(finish(memo_[index]));
  }

  pickle& result_;
  input& source_;
  hook& objects_;
  std::string_view rest_;  // of the source's window
  std::size_t at_ = 0;
  std::vector<value> stack_;
  std::vector<std::size_t> marks_;
  std::deque<value> memo_;
  std::vector<unfinished> unfinished_;
  std::vector<std::size_t> free_numbers_;  // in `unfinished_`
};

pickle::value pickle::read(input& source, hook& objects) {
  return machine{*this, source, objects}.run();
}

pickle::value pickle::make_text(std::string_view text) {
  auto known = text_numbers_.find(text);
  if (known == text_numbers_.end())
    known = text_numbers_.emplace(texts_.emplace_back(text), text_numbers_.size()).first;
  return {kind::text, known->second};
}

std::string_view pickle::text(value of) const noexcept {
  return of.type == kind::text ? texts_[of.number] : std::string_view{};
}

std::span<pickle::value const> pickle::items(value list) const noexcept {
  if (list.type != kind::list) return {};
  return containers_[list.number];
}

pickle::value pickle::find(value dict, std::string_view key) const {
  auto const known = text_numbers_.find(key);
  if (dict.type != kind::dict || known == text_numbers_.end()) return {};
  return find(containers_[dict.number], {kind::text, known->second});
}

pickle::value pickle::find(std::span<value const> contents, value key) noexcept {
  for (std::size_t index = 0; index < std::min<std::size_t>(contents.size(), 128); index += 2) {
    if (contents[index] == key) return contents[index + 1];
  }
  return {};
}

}  // namespace millpond::detail
