#include "adaptors/credit.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"
#include "core/reporting.hpp"
#include "core/thread_shards.hpp"

#include <millpond/adaptors/statistics_adaptor.hpp>

#include <algorithm>
#include <array>
#include <map>

namespace millpond::detail {
namespace {

/// Bytes, then count.
using amounts = std::array<std::int64_t, 2>;

/// The live amount is the ceiling minus every shard's credit (see credit.hpp), and the ceiling is
/// the peak since a scope last opened. Threads contend only to move credit or raise the peak.
class sharded_statistics final : public statistics_layer {
 public:
  using statistics_layer::statistics_layer;

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    void* const block = adaptor_layer::allocate(stream, bytes, alignment);
    amounts const added{static_cast<std::int64_t>(bytes), 1};
    raise(added, added);
    return block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    // Before the free, or the block could count twice in the peak once another thread has it.
    amounts const freed{static_cast<std::int64_t>(std::min(bytes, max_request)), 1};
    shards_.with_own([&](shard& own) { add(own.credit, freed); });
    if (!try_deallocate(upstream(), stream, block, bytes, alignment)) raise(freed, {});
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    void* const grown = upstream().grow(stream, block, bytes, new_bytes, alignment);
    amounts const added{static_cast<std::int64_t>(new_bytes - bytes), 0};
    if (grown != nullptr) raise(added, added);
    return grown;
  }

  [[nodiscard]] std::string name() const override { return "statistics"; }

  scope_id open_scope() override {
    refuse_if_parents(*this);
    return shards_.with_all([&](shard& /*own*/, auto all) {
      shard const sum = sum_of(all);
      amounts const current{ceiling_[0] - sum.credit[0], ceiling_[1] - sum.credit[1]};
      scopes_.emplace(++last_scope_, scope{current, sum.total, current});
      for (auto& [id, open] : scopes_) {
        if (id != last_scope_) open.peak = peak_of(open);
      }
      ceiling_ = current;
      for (shard* const one : all) one->credit = {};
      return last_scope_;
    });
  }

  void close_scope(scope_id id) noexcept override {
    if (is_parents(*this)) return;
    shards_.with_all([&](shard& /*own*/, auto /*all*/) { scopes_.erase(id); });
  }

  allocation_statistics statistics(scope_id id) override {
    refuse_if_parents(*this);
    return shards_.with_all([&](shard& /*own*/, auto all) {
      shard const sum = sum_of(all);
      scope const& open = scopes_.at(id);
      auto const counter = [&](std::size_t of) {
        return allocation_counter{.current = ceiling_[of] - sum.credit[of] - open.first[of],
                                  .peak = peak_of(open)[of] - open.first[of],
                                  .total = sum.total[of] - open.first_total[of]};
      };
      return allocation_statistics{.bytes = counter(0), .count = counter(1)};
    });
  }

 private:
  struct shard {
    amounts credit{};
    amounts total{};
  };
  struct scope {
    amounts first{};
    amounts first_total{};
    amounts peak{};  // up to when the ceiling was last lowered
  };

  /// Wraps round, as the total of a long run may.
  static void add(amounts& sum, amounts const& more) noexcept {
    for (std::size_t const of : {0, 1}) __builtin_add_overflow(sum[of], more[of], &sum[of]);
  }

  static shard sum_of(std::span<shard* const> all) noexcept {
    shard sum;
    for (shard const* const one : all) {
      add(sum.credit, one->credit);
      add(sum.total, one->total);
    }
    return sum;
  }

  [[nodiscard]] amounts peak_of(scope const& open) const noexcept {
    return {std::max(open.peak[0], ceiling_[0]), std::max(open.peak[1], ceiling_[1])};
  }

  void raise(amounts const& live, amounts const& total) noexcept {
    bool const had_credit = shards_.with_own([&](shard& own) {
      if (own.credit[0] < live[0] || own.credit[1] < live[1]) return false;
      add(own.credit, {-live[0], -live[1]});
      add(own.total, total);
      return true;
    });
    if (had_credit) return;
    shards_.with_all([&](shard& own, auto all) {
      for (std::size_t const of : {0, 1}) {
        ceiling_[of] += spend_pooled_credit(own, all, live[of],
                                            [of](shard& one) -> auto& { return one.credit[of]; });
      }
      add(own.total, total);
    });
  }

  thread_shards<shard> shards_;
  amounts ceiling_{};
  std::map<scope_id, scope> scopes_{{whole_life, {}}};
  scope_id last_scope_ = whole_life;
};

named_layer const named{[] {
  return plain_adaptor<sharded_statistics>("statistics",
                                           "Counts the current, peak and total bytes and blocks");
}};

}  // namespace

layer_share statistics_layer::make(layer_share upstream) {
  return layer_share::make<sharded_statistics>(std::move(upstream));
}

}  // namespace millpond::detail
