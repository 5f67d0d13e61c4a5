#include "driver/simulated/executor.hpp"

#include <absl/strings/str_format.h>

#include <utility>

namespace millpond::detail::simulated {

moment executor::submit(work next, work_cursor& cursor, int device, stream_id stream) {
  moment const at = queue_.advance(cursor);
  std::optional<int> const accessor = next.crosses_devices ? std::nullopt : std::optional{device};
  bool sound = true;
  for (touch const& touched : next.touches) {
    if (admit(touched, {at, stream, next.name, touched.writes}, cursor.behind, accessor)) continue;
    sound = false;
    faults_.add(absl::StrFormat(
        "a %s on stream %d touches %d bytes at %#x, which are not all mapped for device %d",
        next.name, stream, touched.bytes, touched.begin, device));
  }
  if (sound && next.effect) queue_.defer(at, std::move(next.effect));
  return at;
}

bool executor::admit(touch const& touched, use const& next, clock const& behind,
                     std::optional<int> accessor) {
  bool open = true;
  std::optional<use> rival;
  bool const known =
      addresses_.visit(touched.begin, touched.bytes, [&](region& part, address from, address to) {
        open = open && (accessor ? part.open_to.contains(*accessor) : !part.open_to.empty());
        part.uses.add(next, queue_.finished());
        auto const found =
            history_.add(part.physical_range(from, to), next, behind, queue_.finished());
        if (found) rival = found;
      });
  if (rival) {
    faults_.add(absl::StrFormat(
        "nothing orders a %s of %d bytes at %#x on stream %d after an earlier %s on stream %d",
        next.name, touched.bytes, touched.begin, next.stream, rival->name, rival->stream));
  }
  if (known) return open;
  return !addresses_.is_reserved(touched.begin, 1) && host_has_address(touched.begin);
}

}  // namespace millpond::detail::simulated
