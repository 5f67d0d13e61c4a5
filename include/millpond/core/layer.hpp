#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/share_count.hpp>
#include <millpond/core/stream_ref.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace millpond {

/// Who can read and write a resource's memory.
enum class memory_access : std::uint8_t { device = 1, host = 2, host_device = 3 };

/// Whether memory with the access `offered` serves where `needed` is asked for.
[[nodiscard]] constexpr bool provides(memory_access offered, memory_access needed) noexcept {
  return offered == needed || offered == memory_access::host_device;
}

/// Whether a layer provides memory, divides it, or watches and steers calls.
enum class layer_role : std::uint8_t { upstream, pool, adaptor };

/// The device of a resource that is tied to none, such as plain host memory.
inline constexpr int any_device = -1;

/// In bytes. All zero for a stack in which no layer keeps count.
struct memory_usage {
  std::size_t live = 0;       ///< Requested and not yet freed.
  std::size_t reserved = 0;   ///< Taken from upstream, live or not.
  std::size_t peak_live = 0;  ///< From a pool, exact on one stream and an upper bound on several.
  std::size_t peak_reserved = 0;       ///< The most that `reserved` has been.
  std::size_t largest_free_block = 0;  ///< Within what is reserved.
  std::size_t asleep = 0;              ///< The part of `live` that is asleep, and not reserved.
  std::size_t saved = 0;  ///< Host memory that holds saved copies, or is kept for them.

  /// Reserved, and not live.
  [[nodiscard]] constexpr std::size_t idle() const noexcept {
    return reserved + asleep > live ? reserved + asleep - live : 0;
  }
};

namespace detail {

class sleep_transaction;

/// The shared state behind every resource handle. All of it is thread-safe.
///
/// The handles check the arguments: a layer allocates 1 to `max_request` bytes, aligned to a power
/// of two. `stream_ref::none()` marks a synchronous call: memory from it must be ready for any
/// stream and for the host, and memory given to it has no work pending.
class layer {
 public:
  layer(int device, memory_access access) noexcept : device_{device}, access_{access} {}
  layer(layer const&) = delete;
  layer& operator=(layer const&) = delete;
  virtual ~layer() = default;

  [[nodiscard]] virtual void* allocate(stream_ref stream, std::size_t bytes,
                                       std::size_t alignment) = 0;
  virtual void deallocate(stream_ref stream, void* block, std::size_t bytes,
                          std::size_t alignment) noexcept = 0;

  /// Makes a block `new_bytes` long, keeping its contents, in order on `stream`, and returns its
  /// address, which may be new. Null changes nothing and tells the caller to allocate and copy.
  [[nodiscard]] virtual void* grow(stream_ref stream, void* block, std::size_t bytes,
                                   std::size_t new_bytes, std::size_t alignment);
  /// Whether an address alone identifies each block, and a free ignores its alignment. Not over a
  /// user's resource or region: that may be another stack's block, at the same address.
  [[nodiscard]] virtual bool knows_sizes() const { return false; }
  /// The bytes that were requested for the live block that starts there, or zero if none does.
  [[nodiscard]] virtual std::size_t size_of(void* /*block*/) noexcept { return 0; }
  /// Frees a block of the size that `size_of` gives. If there is none, it reports nothing and
  /// returns false.
  [[nodiscard]] virtual bool deallocate_unsized(stream_ref stream, void* block) noexcept;
  /// Throws `std::logic_error` unless overridden.
  virtual void record_use(void* block, stream_ref stream);
  /// Unless overridden, trims the upstreams.
  virtual void trim();
  /// Unless overridden, the sum over the upstreams.
  [[nodiscard]] virtual memory_usage usage();
  /// Does this stack's part of a `sleep` or a `wake`. Throws `std::logic_error` unless overridden:
  /// a layer that divides memory itself would hand out blocks that are asleep.
  virtual void prepare(sleep_transaction& change);
  /// Whether the live block that starts there is off the device, or on its way off or back.
  [[nodiscard]] virtual bool is_asleep(void* /*block*/) noexcept { return false; }

  /// This layer alone, as a stack description spells it: "pool(max=1GiB)". Empty to be left out.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The layers that this one draws on. The first is the one after the bar in a description.
  [[nodiscard]] virtual std::vector<layer*> upstreams() const { return {}; }
  /// Equal for resources that can free each other's memory.
  [[nodiscard]] virtual void const* identity() const noexcept { return this; }
  /// Whether it calls a user's object that it does not keep alive.
  [[nodiscard]] virtual bool is_borrowed() const noexcept { return false; }

  /// The stack from here down.
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] memory_access access() const noexcept { return access_; }

 protected:
  /// Runs when the last share goes. A layer that must outlive its owners deletes itself later.
  virtual void retire() noexcept { delete this; }
  /// For a constructor that learns its device late.
  void set_device(int device) noexcept { device_ = device; }

 private:
  friend class layer_share;

  int device_;
  memory_access access_;
  share_count owners_;
};

/// An owning, reference-counted pointer to a layer. Each copy is called a share.
class layer_share {
 public:
  layer_share() = default;
  /// One more share of a layer that has an owner.
  explicit layer_share(layer& shared) noexcept : layer_share{&shared, share_count::shared_slot} {}
  layer_share(layer_share const& other) noexcept
      : layer_share{other.layer_, share_count::shared_slot} {}
  layer_share(layer_share&& other) noexcept
      : layer_{std::exchange(other.layer_, nullptr)}, slot_{other.slot_} {}
  layer_share& operator=(layer_share other) noexcept {
    std::swap(layer_, other.layer_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  ~layer_share() {
    if (layer_ != nullptr && layer_->owners_.remove(slot_)) layer_->retire();
  }

  template <class Layer, class... Args>
  [[nodiscard]] static layer_share make(Args&&... args) {
    layer_share first;
    first.layer_ = new Layer(std::forward<Args>(args)...);
    return first;
  }

  /// A share that many threads can take and drop at once without slowing each other.
  [[nodiscard]] static layer_share brief(layer& shared) noexcept {
    return {&shared, thread_slot()};
  }

  [[nodiscard]] layer* get() const noexcept { return layer_; }
  layer* operator->() const noexcept { return layer_; }
  layer& operator*() const noexcept { return *layer_; }
  explicit operator bool() const noexcept { return layer_ != nullptr; }

 private:
  layer_share(layer* shared, std::uint32_t slot) noexcept : layer_{shared}, slot_{slot} {
    if (layer_ != nullptr) layer_->owners_.add(slot_);
  }

  layer* layer_ = nullptr;
  std::uint32_t slot_ = share_count::shared_slot;
};

}  // namespace detail
}  // namespace millpond

#endif
