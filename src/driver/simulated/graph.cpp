#include "driver/simulated/graph.hpp"

#include <utility>

namespace millpond::detail::simulated {

graph::~graph() { released_.insert(released_.end(), callbacks_.begin(), callbacks_.end()); }

void graph::add_work(std::uint32_t branch, work added) {
  steps_.push_back({branch, std::move(added)});
}

std::uint32_t graph::add_mark(std::uint32_t branch) {
  steps_.push_back({branch, set_mark{}});
  return mark_count_++;
}

void graph::add_wait(std::uint32_t branch, std::uint32_t mark) {
  steps_.push_back({branch, wait_for_mark{mark}});
}

template <class Run>
void graph::replay(std::vector<work_cursor>& branches, Run run) const {
  std::vector<clock> marks;
  for (auto const& [branch, action] : steps_) {
    work_cursor& cursor = branches[branch];
    if (auto const* const next = std::get_if<work>(&action)) {
      run(*next, cursor);
    } else if (auto const* const wait = std::get_if<wait_for_mark>(&action)) {
      cursor.behind.add(marks[wait->mark]);
    } else {
      marks.push_back(cursor.behind);
    }
  }
}

bool graph::is_joined() const {
  schedule trial;
  std::vector<work_cursor> branches(branch_count_);
  replay(branches, [&](work const& /*next*/, work_cursor& cursor) { trial.advance(cursor); });
  return branches.front().behind.covers(trial.queued());
}

void graph::launch(work_cursor& cursor, int device, stream_id stream, executor& runner,
                   schedule& queue) const {
  std::vector<work_cursor> branches(branch_count_, work_cursor{cursor.behind});
  replay(branches, [&](work const& next, work_cursor& branch) {
    runner.submit(next, branch, device, stream);
  });
  for (work_cursor& branch : branches) {
    cursor.behind.add(branch.behind);
    queue.retire(branch);
  }
}

}  // namespace millpond::detail::simulated
