#include "containers/staging.hpp"

#include "containers/copy_team.hpp"
#include "containers/staging_area.hpp"
#include "driver/transfers.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <cstring>
#include <exception>
#include <thread>

namespace millpond::detail {
namespace {

constexpr std::size_t slots = staging_area::slots;

// From measurements on an H100 and an H200. A piece costs about 5 us and a thread about 30, and
// four threads keep up with the link until the data outgrows the processor's caches.
constexpr std::size_t min_piece_bytes = 64_KiB;
constexpr std::size_t quartered_from = 1_MiB;
constexpr std::size_t bytes_per_first_thread = 1_MiB;
constexpr std::size_t first_threads = 4;
constexpr std::size_t bytes_per_later_thread = 8_MiB;
constexpr std::size_t max_threads = 8;

/// One transfer, cut into pieces that cycle through the slots of a staging area.
class pipeline : non_copyable {
 public:
  pipeline(device_stream stream, region const& on_device, std::size_t piece_bytes)
      : stream_{stream},
        on_device_{on_device},
        piece_bytes_{piece_bytes},
        area_{staging_area::take(stream.device, std::min(on_device.bytes(), slots * piece_bytes))} {
  }

  /// After a failure, a copy may be under way that no fence covers. If it cannot be waited for, the
  /// area is never used again.
  ~pipeline() {
    if (std::uncaught_exceptions() == exceptions_before_) return;
    if (!attempt([&] { active_driver().synchronize(stream_); })) {
      static_cast<void>(area_.release());  // NOLINT(bugprone-unused-return-value)
    }
  }

  [[nodiscard]] bool has_area() const { return area_ != nullptr; }
  [[nodiscard]] std::size_t pieces() const {
    return (on_device_.bytes() + piece_bytes_ - 1) / piece_bytes_;
  }
  [[nodiscard]] std::size_t offset(std::size_t piece) const { return piece * piece_bytes_; }
  [[nodiscard]] std::size_t bytes(std::size_t piece) const {
    return std::min(piece_bytes_, on_device_.bytes() - offset(piece));
  }
  [[nodiscard]] std::byte* slot(std::size_t piece) const {
    return area_->data() + offset(piece % slots);
  }

  void send(std::size_t piece) {
    for_each_box(piece, [&](region const& box, region const& staged) {
      active<transfers>().copy_region(stream_, box, staged);
    });
  }
  void fetch(std::size_t piece) {
    for_each_box(piece, [&](region const& box, region const& staged) {
      active<transfers>().copy_region(stream_, staged, box);
    });
  }
  void mark_busy(std::size_t piece) { area_->mark_busy(piece % slots, stream_); }
  void wait_for(std::size_t piece) { area_->wait_for(piece % slots); }

 private:
  // A run of a pitched region's bytes is at most five boxes: a row's end, a slice's last rows,
  // whole slices, a slice's first rows and a row's start.
  template <class Copy>
  void for_each_box(std::size_t piece, Copy copy) const {
    region const& whole = on_device_;
    std::size_t const slice_bytes = whole.width * whole.rows;
    for (std::size_t done = 0; done < bytes(piece);) {
      std::size_t const at = offset(piece) + done;
      std::size_t const left = bytes(piece) - done;
      std::size_t const slice = at / slice_bytes;
      std::size_t const row = at % slice_bytes / whole.width;
      std::size_t const column = at % whole.width;
      region box;
      if (column != 0 || left < whole.width) {
        box = whole.part(slice, row, column, 1, 1, std::min(left, whole.width - column));
      } else if (row != 0 || left < slice_bytes) {
        box = whole.part(slice, row, 0, 1, std::min(left / whole.width, whole.rows - row),
                         whole.width);
      } else {
        box = whole.part(slice, 0, 0, left / slice_bytes, whole.rows, whole.width);
      }
      copy(box, box.packed_at(slot(piece) + done));
      done += box.bytes();
    }
  }

  device_stream stream_;
  region on_device_;
  std::size_t piece_bytes_;
  staging_area::lease area_;
  int exceptions_before_ = std::uncaught_exceptions();
};

}  // namespace

staging_plan plan_staging(std::size_t bytes) {
  static std::size_t const thread_limit =
      std::clamp<std::size_t>(std::thread::hardware_concurrency() / 2, 1, max_threads);
  std::size_t const pieces = bytes < quartered_from ? 2 : slots;
  std::size_t const threads = std::max(std::min(bytes / bytes_per_first_thread, first_threads),
                                       bytes / bytes_per_later_thread);
  return {.piece_bytes = std::clamp(align_up((bytes + pieces - 1) / pieces, 4_KiB), min_piece_bytes,
                                    staging_area::max_bytes / slots),
          .helpers = std::clamp<std::size_t>(threads, 1, thread_limit) - 1};
}

bool staged_upload(device_stream stream, region const& to, std::byte const* from,
                   staging_plan plan) {
  pipeline line{stream, to, plan.piece_bytes};
  if (!line.has_area()) return false;
  copy_team team{plan.helpers, store_kind::streaming};
  for (std::size_t piece = 0; piece < line.pieces(); ++piece) {
    if (piece >= slots) line.wait_for(piece - slots);
    team.copy(line.slot(piece), from + line.offset(piece), line.bytes(piece));
    line.send(piece);
    if (piece + slots < line.pieces() || piece + 1 == line.pieces()) line.mark_busy(piece);
  }
  return true;
}

bool staged_download(device_stream stream, std::byte* to, region const& from, staging_plan plan) {
  pipeline line{stream, from, plan.piece_bytes};
  if (!line.has_area()) return false;
  if (line.pieces() == 1) {  // an event would only add to the latency
    line.fetch(0);
    active_driver().synchronize(stream);
    std::memcpy(to, line.slot(0), line.bytes(0));
    return true;
  }
  auto const request = [&](std::size_t piece) {
    if (piece >= line.pieces()) return;
    line.fetch(piece);
    line.mark_busy(piece);
  };
  for (std::size_t piece = 0; piece < slots; ++piece) request(piece);
  copy_team team{plan.helpers, store_kind::cached};
  for (std::size_t piece = 0; piece < line.pieces(); ++piece) {
    line.wait_for(piece);
    team.copy(to + line.offset(piece), line.slot(piece), line.bytes(piece));
    request(piece + slots);
  }
  return true;
}

}  // namespace millpond::detail
