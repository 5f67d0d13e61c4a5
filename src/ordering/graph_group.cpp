#include "core/immortal.hpp"
#include "ordering/captures.hpp"
#include "ordering/identity.hpp"

#include <millpond/ordering/graph_group.hpp>

#include <map>
#include <mutex>
#include <stdexcept>

namespace millpond {
namespace {

struct named_groups {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<detail::graph_hold>> holds;
};

}  // namespace

struct graph_group::membership : detail::non_copyable {
  explicit membership(std::string const& name) {
    auto& groups = detail::immortal<named_groups>();
    std::scoped_lock const lock{groups.mutex};
    std::erase_if(groups.holds, [](auto const& entry) { return entry.second.expired(); });
    std::weak_ptr<detail::graph_hold>& named = groups.holds[name];
    hold = named.lock();
    if (!hold || !hold->retain()) named = hold = std::make_shared<detail::graph_hold>();
  }
  ~membership() { hold->release(); }

  detail::graph_hold_ptr hold;
};

graph_group::graph_group(std::string const& name)
    : membership_{std::make_shared<membership>(name)} {}

void graph_group::add(stream_ref stream) const {
  if (stream.is_none() ||
      !detail::observe_capture(detail::locate_for_caller(stream), membership_->hold)) {
    throw std::invalid_argument{"graph_group::add needs a stream that is capturing"};
  }
}

}  // namespace millpond
