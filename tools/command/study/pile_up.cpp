#include "command/study/pile_up.hpp"

#include "command/study/growth.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

namespace millpond::command {
namespace {

/// The sites that hold most are followed one by one, and the rest as one more group.
constexpr std::size_t most_sites = 63;

/// Cuts a record into cells, by its calls. The whole run also has those that were dropped.
class record_cells {
 public:
  record_cells(log_script const& script, std::size_t done, bool is_whole_run)
      : script_{script},
        is_whole_run_{is_whole_run},
        begin_{is_whole_run ? position(0) : script.older_steps},
        length_{position(done - 1) + 1 - begin_} {}

  [[nodiscard]] int of(std::size_t step) const {
    return static_cast<int>((std::max(position(step), begin_) - begin_) * growth_cells / length_);
  }
  /// The first that is past the cell, or `done`.
  [[nodiscard]] std::size_t step_after(int cell, std::size_t done) const {
    return *std::ranges::partition_point(std::views::iota(std::size_t{0}, done),
                                         [&](std::size_t step) { return of(step) <= cell; });
  }

 private:
  [[nodiscard]] std::size_t position(std::size_t step) const {
    if (!is_whole_run_) return step;
    return step +
           (step < script_.older_steps ? script_.dropped_before[step] : script_.dropped_calls);
  }

  log_script const& script_;
  bool is_whole_run_;
  std::size_t begin_;
  std::size_t length_;
};

std::size_t sum(std::vector<std::size_t> const& by_cell, int begin, int end) {
  return std::reduce(by_cell.begin() + std::min(begin, end), by_cell.begin() + end);
}

struct block_group {
  std::vector<std::uint32_t> live;  // the steps that allocated them, in order
  std::size_t older_bytes_freed = 0;
  std::vector<pile> piles;
};

class pile_search {
 public:
  pile_search(loaded_log const& log, std::size_t done)
      : log_{log}, script_{log.script}, done_{done}, older_{script_.older_steps} {
    std::vector<std::uint32_t> const live = live_after(script_, done);
    std::vector<std::size_t> held(log.sites.size());
    for (std::uint32_t const born : live) held[log.site_of(born)] += script_.steps[born].bytes;
    std::vector<std::size_t> sites(held.size());
    std::iota(sites.begin(), sites.end(), std::size_t{0});
    keep_largest(sites, most_sites, [&](std::size_t site) { return std::pair{held[site], ~site}; });
    group_numbers_.assign(held.size(), sites.size());
    for (std::size_t rank = 0; rank < sites.size(); ++rank) group_numbers_[sites[rank]] = rank;
    groups_.resize(sites.size() + 1);
    for (std::uint32_t const born : live) groups_[group_of(born)].live.push_back(born);
  }

  std::vector<pile> run() {
    search_record();
    // A flight recorder tells when each older block came, which shows a slow leak.
    if (older_ > 1 && script_.dropped_before.back() > (done_ - older_) / 2) search_whole_run();
    if (older_ != 0) search_short_record();

    std::vector<pile> piles;
    for (block_group const& group : groups_)
      piles.insert(piles.end(), group.piles.begin(), group.piles.end());
    keep_largest(piles, piles.size(),
                 [](pile const& each) { return std::pair{each.total.bytes, ~each.example_step}; });
    return piles;
  }

 private:
  [[nodiscard]] std::size_t group_of(std::size_t step) const {
    return group_numbers_[log_.site_of(step)];
  }
  [[nodiscard]] std::size_t bytes_of(std::size_t step) const { return script_.steps[step].bytes; }
  /// Of all sites.
  [[nodiscard]] std::size_t kept_between(std::size_t begin, std::size_t end) const {
    std::size_t kept = 0;
    for (block_group const& group : groups_) {
      for (std::uint32_t const born : born_between(group, begin, end)) kept += bytes_of(born);
    }
    return kept;
  }
  [[nodiscard]] static std::span<std::uint32_t const> born_between(block_group const& group,
                                                                   std::size_t begin,
                                                                   std::size_t end) {
    return {std::ranges::lower_bound(group.live, begin),
            std::ranges::lower_bound(group.live, std::max(begin, end))};
  }

  /// Gives one finder for each group, and a last one for all the blocks that were freed.
  [[nodiscard]] std::vector<growth_finder> follow_blocks(record_cells const& cells) const {
    std::vector<growth_finder> finders(groups_.size() + 1);
    each_free([&](std::size_t born, std::size_t died) {
      for (std::size_t const number : {group_of(born), groups_.size()})
        finders[number].add_block(cells.of(born), cells.of(died), bytes_of(died));
    });
    for (std::size_t number = 0; number < groups_.size(); ++number) {
      for (std::uint32_t const born : groups_[number].live)
        finders[number].add_block(cells.of(born), growth_cells, bytes_of(born));
    }
    return finders;
  }

  template <class Visit>
  void each_free(Visit visit) const {
    std::vector<std::uint32_t> born(script_.slots);
    for (std::uint32_t index = 0; index < done_; ++index) {
      step const next = script_.steps[index];
      if (next.kind == step_kind::allocate) born[next.slot] = index;
      if (next.kind == step_kind::free) visit(born[next.slot], index);
    }
  }

  void search_record() {
    record_cells const cells{script_, done_, false};
    std::size_t older_bytes = 0;
    each_free([&](std::size_t born, std::size_t died) {
      auto const cell = static_cast<std::size_t>(cells.of(died));
      freed_[cell] += bytes_of(died);
      if (born >= older_) return;
      older_bytes += bytes_of(died);
      if (log_.site_of(born) == site_table::unnamed) older_freed_[cell] += bytes_of(died);
    });
    std::vector<growth_finder> const finders = follow_blocks(cells);
    int const step_cells = finders.back().usual_lifetime();
    has_few_steps_ =
        step_cells > growth_cells / 4 || older_bytes > sum(freed_, 0, growth_cells) / 8;

    for (std::size_t number = 0; number < groups_.size(); ++number) {
      block_group& group = groups_[number];
      std::optional<growth> const steady = finders[number].find(true, step_cells);
      if (steady) group.piles.push_back(make_pile(group, *steady, cells));
      std::optional<growth> const uneven = finders[number].find(false, step_cells);
      if (!uneven || (steady && uneven->bytes < 2 * steady->bytes)) continue;
      pile more = make_pile(group, *uneven, cells);
      if (std::exchange(more.evidence, pile_evidence::few_rounds) != pile_evidence::no_frees)
        group.piles.push_back(more);
    }
  }

  void search_whole_run() {
    record_cells const cells{script_, done_, true};
    each_free([&](std::size_t born, std::size_t died) {
      if (cells.of(born) < cells.of(older_) - 2)
        groups_[group_of(born)].older_bytes_freed += bytes_of(died);
    });
    std::vector<growth_finder> const finders = follow_blocks(cells);
    for (std::size_t number = 0; number < groups_.size(); ++number) {
      block_group& group = groups_[number];
      std::optional<growth> const steady =
          finders[number].find(true, finders.back().usual_lifetime());
      if (steady && is_better_in_whole_run(group, *steady))
        group.piles = {make_pile(group, *steady, cells)};
    }
  }

  /// The older blocks show no frees, so a cache that evicts as fast as it fills looks like a pile.
  [[nodiscard]] bool is_better_in_whole_run(block_group const& group, growth const& rise) const {
    double const recent =
        static_cast<double>(done_ - older_) / static_cast<double>(done_ + script_.dropped_calls);
    return static_cast<double>(group.older_bytes_freed) <=
               recent * static_cast<double>(rise.bytes) / 4 &&
           (group.piles.empty() ||
            std::cmp_greater(rise.bytes, group.piles.front().recorded_bytes));
  }

  [[nodiscard]] pile make_pile(block_group const& group, growth const& rise,
                               record_cells const& cells) const {
    std::size_t const begin = cells.step_after(rise.first_cell, done_);
    std::size_t const end = cells.step_after(rise.last_cell, done_);
    std::size_t const middle = std::midpoint(begin, end);
    auto const bytes = static_cast<std::size_t>(rise.bytes);
    pile found{.total = {static_cast<std::size_t>(rise.blocks), bytes},
               .example_step = typical_block(born_between(group, begin, end)),
               .first_step = std::max(begin, older_),
               .recorded_bytes = begin < older_ ? 0 : bytes,
               .evidence = pile_evidence::strong};
    if (begin < older_) {
      if (rise.is_doubtful) found.evidence = pile_evidence::few_rounds;
      return found;
    }
    if (rise.first_cell < growth_cells / 2) add_older_blocks(found);
    std::size_t const kept = kept_between(middle, end);
    std::size_t const freed = sum(freed_, cells.of(middle), rise.last_cell + 1);
    if (freed <= kept / 4) {
      found.evidence = pile_evidence::no_frees;
    } else if (rise.is_doubtful || may_replace_older_blocks(rise)) {
      found.evidence = pile_evidence::few_rounds;
    } else if (freed / 10 * 3 < kept) {
      found.evidence = pile_evidence::little_work;
    }
    return found;
  }

  /// As an epoch's results do, if older blocks were freed just as it began, though later than those
  /// of the record's first round; or as a cache's entries do, if they are still being freed.
  [[nodiscard]] bool may_replace_older_blocks(growth const& rise) const {
    int const pause = rise.longest_pause;
    std::size_t const cleared = sum(older_freed_, std::max(rise.first_cell - pause, pause + 2),
                                    rise.first_cell + rise.length() / steady_parts);
    std::size_t const evicted = sum(older_freed_, rise.last_cell - rise.length() / 4, growth_cells);
    return std::cmp_greater(cleared, rise.bytes / 2) || std::cmp_greater(evicted, rise.bytes / 8);
  }

  /// The one that has half of the bytes before it.
  [[nodiscard]] std::size_t typical_block(std::span<std::uint32_t const> blocks) const {
    std::size_t total = 0;
    for (std::uint32_t const step : blocks) total += bytes_of(step);
    std::size_t before = 0;
    return *std::ranges::find_if(
        blocks, [&](std::uint32_t step) { return (before += bytes_of(step)) > total / 2; });
  }

  /// The pile may have begun before the record did.
  void add_older_blocks(pile& found) const {
    std::size_t const example = found.example_step;
    auto const stack_of = [&](std::size_t step) { return script_.context_of(step).call_stack; };
    for (block_group const& group : groups_) {
      for (std::uint32_t const step : born_between(group, 0, older_)) {
        std::uint32_t const site = log_.site_of(step);
        if (site != site_table::unnamed && site != log_.site_of(example)) continue;
        if (site != site_table::unnamed && stack_of(step) == stack_of(example)) {
          found.total.add(bytes_of(step));
        } else if (bytes_of(step) / 4 <= bytes_of(example) &&
                   bytes_of(example) / 4 <= bytes_of(step)) {
          found.doubtful_bytes += bytes_of(step);
        }
      }
    }
  }

  /// A record that starts late may show just one or two blocks of a pile being added.
  void search_short_record() {
    for (block_group& group : groups_) {
      auto const blocks =
          born_between(group, older_, has_few_steps_ ? done_ : done_ - (done_ - older_) / 8);
      if (!group.piles.empty() || blocks.empty() || !(has_few_steps_ || is_rare(blocks))) continue;
      pile found{.example_step = typical_block(blocks),
                 .first_step = older_,
                 .evidence = pile_evidence::few_rounds};
      for (std::uint32_t const step : blocks) found.total.add(bytes_of(step));
      found.recorded_bytes = found.total.bytes;
      add_older_blocks(found);
      if (found.total.bytes + found.doubtful_bytes >= found.recorded_bytes / 4 * 5 + 1)
        group.piles.push_back(found);
    }
  }

  /// Whether they came so seldom that the next may simply not have been due.
  [[nodiscard]] bool is_rare(std::span<std::uint32_t const> blocks) const {
    std::size_t longest_pause = blocks.front() - older_;
    for (std::size_t index = 1; index < blocks.size(); ++index)
      longest_pause = std::max<std::size_t>(longest_pause, blocks[index] - blocks[index - 1]);
    return blocks.front() < done_ - (done_ - older_) / 4 &&
           (blocks.size() == 1 || done_ - blocks.back() < 3 * longest_pause);
  }

  loaded_log const& log_;
  log_script const& script_;
  std::size_t done_;
  std::size_t older_;
  bool has_few_steps_ = false;
  std::vector<std::size_t> group_numbers_;  // by site
  std::vector<block_group> groups_;
  std::vector<std::size_t> freed_ = std::vector<std::size_t>(growth_cells);  // bytes
  std::vector<std::size_t> older_freed_ = freed_;                            // of no site
};

}  // namespace

std::vector<pile> find_piles(loaded_log const& log, std::size_t done) {
  if (done <= log.script.older_steps) return {};
  return pile_search{log, done}.run();
}

}  // namespace millpond::command
