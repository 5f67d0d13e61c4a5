#include "soak/worker.hpp"

#include "support/test_device.hpp"

#include <millpond/ordering/stream.hpp>

#include <cmath>
#include <random>

namespace millpond::test {
namespace {

/// Raw, owned, or the default stream of this file's compile mode.
struct some_stream {
  [[nodiscard]] stream_ref ref() const { return owned ? owned->ref() : stream_ref{raw.get()}; }

  raw_stream raw;
  std::optional<stream> owned;
};

class worker {
 public:
  worker(workplace& place, std::uint32_t seed) : place_{&place}, random_{seed} {}

  void step() {
    constexpr std::size_t most_held = 48;
    unsigned const choice = below(1000);
    if (choice < 500 && held_.size() < most_held) {
      add_block();
    } else if (choice < 850) {
      drop_block();
    } else if (choice < 880) {
      if (!held_.empty()) place_->post(own(), take_held());
    } else if (choice < 930) {
      if (auto const block = place_->collect(own())) held_.push_back(*block);
    } else if (choice < 955) {
      drop_after_use_elsewhere();
    } else if (choice < 980) {
      if (graph_) launch(graph_, own());
    } else if (choice < 990) {
      own().synchronize();
    } else if (choice < 996) {
      change_stream();
    } else {
      replace_graph();
    }
  }

  void drop_all() {
    while (!held_.empty()) drop_block();
  }

 private:
  [[nodiscard]] stream_ref own() const { return stream_.ref(); }
  [[nodiscard]] unsigned below(std::size_t limit) {
    return static_cast<unsigned>(random_() % limit);
  }

  /// Most blocks are small, and most bytes are in large ones.
  [[nodiscard]] std::size_t some_size() {
    std::uniform_real_distribution<> bits = below(6) == 0 ? std::uniform_real_distribution<>{21, 28}
                                                          : std::uniform_real_distribution<>{0, 21};
    return static_cast<std::size_t>(std::exp2(bits(random_)));
  }

  [[nodiscard]] some_stream new_stream(bool may_be_default) {
    unsigned const kind = below(may_be_default ? 5 : 4);
    if (kind == 4) return {};
    ++place_->streams;
    if (kind < 2) return {.raw = make_raw_stream()};
    return {.owned = stream{stream_flags::non_blocking}};
  }

  [[nodiscard]] marked_block take_held() {
    std::swap(held_[below(held_.size())], held_.back());
    marked_block const block = held_.back();
    held_.pop_back();
    return block;
  }

  void add_block() {
    if (auto const block = place_->make(own(), some_size())) {
      held_.push_back(*block);
    } else {
      drop_block();
    }
  }

  void drop_block() {
    if (!held_.empty()) place_->drop(own(), take_held());
  }

  void drop_after_use_elsewhere() {
    if (held_.empty()) return;
    marked_block const block = take_held();
    some_stream const other = new_stream(false);
    order_after(other.ref(), own());
    check(other.ref(), block.data, block.bytes, block.value);
    place_->record_use(block, other.ref());
    place_->drop(own(), block);
  }

  /// The old stream goes with its work pending, and half the time nothing follows that work.
  void change_stream() {
    some_stream next = new_stream(true);
    if (below(2) == 0) {
      order_after(next.ref(), own());
    } else {
      drop_all();
      graph_.reset();
    }
    stream_ = std::move(next);
  }

  /// Two branches that each make and drop blocks, on streams that go when the capture has ended.
  void replace_graph() {
    graph_.reset();
    std::unique_lock const turn{place_->capture_turn, std::try_to_lock};
    if (!turn) return;
    some_stream const origin = new_stream(false);
    some_stream const branch = new_stream(false);
    detail::graph_hold_ptr const hold = place_->begin_known_capture(origin.ref());
    order_after(branch.ref(), origin.ref());
    for (stream_ref const on : {origin.ref(), branch.ref(), origin.ref(), branch.ref()}) {
      if (auto const block = place_->make_in_capture(on, some_size()))
        place_->drop(on, *block, hold);
    }
    order_after(origin.ref(), branch.ref());
    graph_ = place_->end_known_capture(origin.ref());
  }

  workplace* place_;
  std::mt19937 random_;
  some_stream stream_ = new_stream(true);
  std::vector<marked_block> held_;
  graph graph_;
};

}  // namespace

void work(std::stop_token const& stop, workplace& place, std::uint32_t seed) {
  try {
    ignore_other_threads_captures();
    worker self{place, seed};
    while (!stop.stop_requested()) self.step();
    self.drop_all();
  } catch (std::exception const& error) {
    place.note_error(error.what());
  }
}

}  // namespace millpond::test
