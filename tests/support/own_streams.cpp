#include "support/own_streams.hpp"

#include "support/simulated_controls.hpp"

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/driver/device.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace millpond::test {
namespace {

using detail::simulated::stream_scope;
using stream_list = std::vector<cudaStream_t>;

class confining_layer final : public detail::adaptor_layer {
 public:
  explicit confining_layer(detail::layer_share stack) : adaptor_layer{std::move(stack)} {
    for (int each = 0; each < device_count(); ++each) {
      service_streams_.push_back(detail::service_stream(each).get());
    }
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    stream_scope const scope = allow({stream.get()});
    return upstream().allocate(stream, bytes, alignment);
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    stream_list allowed = take_users(block);
    allowed.push_back(stream.get());
    stream_scope const scope = allow(std::move(allowed));
    upstream().deallocate(stream, block, bytes, alignment);
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    stream_scope const scope = allow({stream.get()});
    stream_list const users = take_users(block);
    void* const grown = upstream().grow(stream, block, bytes, new_bytes, alignment);
    for (auto* const user : users) add_user(grown != nullptr ? grown : block, user);
    return grown;
  }

  void record_use(void* block, stream_ref stream) override {
    stream_scope const scope = allow({stream.get()});
    upstream().record_use(block, stream);
    if (stream.known() != nullptr || stream.is_legacy()) add_user(block, stream.get());
  }

  void trim() override {
    stream_scope const scope = allow({});
    upstream().trim();
  }

  memory_usage usage() override {
    stream_scope const scope = allow({});
    return upstream().usage();
  }

  [[nodiscard]] std::string name() const override { return {}; }
  [[nodiscard]] void const* identity() const noexcept override { return upstream().identity(); }

 private:
  void retire() noexcept override {
    stream_scope const scope = allow({});
    delete this;
  }

  [[nodiscard]] stream_scope allow(stream_list streams) const {
    streams.insert(streams.end(), service_streams_.begin(), service_streams_.end());
    return stream_scope{std::move(streams)};
  }

  void add_user(void* block, cudaStream_t stream) {
    std::scoped_lock const lock{mutex_};
    users_[block].push_back(stream);
    has_users_.store(true, std::memory_order_relaxed);
  }

  [[nodiscard]] stream_list take_users(void* block) {
    // A lock in every free would order the threads, and hide their races from ThreadSanitizer.
    if (!has_users_.load(std::memory_order_relaxed)) return {};
    std::scoped_lock const lock{mutex_};
    auto found = users_.extract(block);
    has_users_.store(!users_.empty(), std::memory_order_relaxed);
    return found ? std::move(found.mapped()) : stream_list{};
  }

  stream_list service_streams_;
  std::mutex mutex_;
  std::map<void*, stream_list> users_;
  std::atomic<bool> has_users_{false};
};

}  // namespace

detail::layer_share confine_to_own_streams(detail::layer_share stack) {
  if (!device_is_simulated()) return stack;
  return detail::layer_share::make<confining_layer>(std::move(stack));
}

}  // namespace millpond::test
