#include "core/format.hpp"
#include "driver/resets.hpp"
#include "ordering/identity.hpp"
#include "upstream/block_channel.hpp"
#include "upstream/direct_layer.hpp"
#include "upstream/export_lease.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/upstream/shared_block.hpp>

#include <absl/cleanup/cleanup.h>

#include <stdexcept>
#include <utility>
#include <vector>

namespace millpond {
namespace detail {
namespace {

exported_memory export_at(address at) {
  std::optional<exported_memory> const exported = active<memory_exchange>().export_at(at);
  if (!exported) {
    throw std::invalid_argument{
        detail::formatted("send_block: the memory at %#x is not from \"cuda\" or \"virtual\", or a "
                          "pool over one, or it is asleep",
                          at)};
  }
  return *exported;
}

/// Yields one block: the parts that come down a socket, side by side.
class received_source final : public block_source {
 public:
  received_source(int device, int socket, block_part const& first)
      : device_{device}, socket_{socket}, first_{first} {
    if (first.lease >= 0) lease_.emplace(first.lease);
  }

  std::optional<extent> obtain(std::size_t bytes, std::size_t /*alignment*/) override {
    if (first_.memory.file < 0)
      return extent{exchange_.open_allocation(device_, first_.memory), bytes};
    std::optional<address> const begin = driver_.reserve_addresses(device_, bytes, 0);
    if (!begin) return std::nullopt;
    extent memory{*begin, bytes};
    absl::Cleanup undo = [&] {
      attempt({.report = "undoing a failed mapping"}, [&] { release(memory); });
    };
    map(memory, first_.memory);
    while (mappings_.back().end() < *begin + bytes) {
      block_part const next = receive_part(socket_);
      owned_file const file{next.memory.file};
      owned_file const lease{next.lease};
      map(memory, next.memory);
    }
    driver_.grant_access(device_, *begin, bytes);
    std::move(undo).Cancel();
    return memory;
  }

  void release(extent& memory) override {
    if (first_.memory.file < 0) {
      if (!opened_.is_over()) exchange_.close_allocation(device_, memory.begin);
      return;
    }
    for (; !mappings_.empty(); mappings_.pop_back()) {
      driver_.unmap(device_, mappings_.back().begin, mappings_.back().bytes);
    }
    lease_.reset();
    driver_.free_addresses(device_, memory.begin, memory.bytes);
  }

  void explain(shortage& facts) const override { facts.cause = "no addresses are left"; }

 private:
  struct mapping {
    address begin;
    std::size_t bytes;

    [[nodiscard]] address end() const noexcept { return begin + bytes; }
  };

  void map(extent const& memory, exported_memory const& part) {
    address const at = mappings_.empty() ? memory.begin : mappings_.back().end();
    if (part.begin - first_.memory.begin != at - memory.begin ||
        part.bytes > memory.begin + memory.bytes - at) {
      throw std::runtime_error{"receiving a block: its parts are mixed up with another's"};
    }
    page_handle const page = exchange_.import_page(device_, part);
    absl::Cleanup const drop_handle = [&] {
      attempt({.report = "releasing a page"}, [&] { driver_.release_page(device_, page); });
    };
    mappings_.push_back({at, part.bytes});
    absl::Cleanup forget = [&] { mappings_.pop_back(); };
    driver_.map(device_, at, part.bytes, page);
    std::move(forget).Cancel();
  }

  driver& driver_ = active_driver();
  memory_exchange& exchange_ = active<memory_exchange>();
  int device_;
  generation_stamp opened_{device_};
  int socket_;
  block_part first_;
  std::optional<held_lease> lease_;
  std::vector<mapping> mappings_;
};

}  // namespace
}  // namespace detail

void send_block(int socket, void const* block, std::size_t bytes) {
  using detail::address;
  address const begin = detail::address_of(block);
  if (bytes == 0) {
    detail::send_part(socket, {});
    return;
  }
  if (bytes > max_request) throw std::invalid_argument{"send_block: no block is that large"};
  detail::exported_memory const last = detail::export_at(begin + bytes - 1);
  detail::owned_file const last_file{last.file};
  std::size_t mapped_bytes = 0;
  for (address at = begin; at < begin + bytes;) {
    detail::exported_memory const part = detail::export_at(at);
    detail::owned_file const file{part.file};
    if ((part.file < 0 || last.file < 0) && part.begin != last.begin) {
      throw std::invalid_argument{"send_block: the block runs past the end of its allocation"};
    }
    if (at == begin) mapped_bytes = last.begin + last.bytes - part.begin;
    int const lease = at == begin && part.file >= 0
                          ? detail::make_export_lease({part.begin, part.begin + mapped_bytes})
                          : -1;
    detail::owned_file const lease_file{lease};
    detail::send_part(socket, {begin, bytes, mapped_bytes, part, lease});
    at = part.begin + part.bytes;
  }
}

shared_block shared_block::receive(int socket, stream_ref stream) {
  int const device = stream.is_none() ? current_device() : detail::locate_for_caller(stream).device;
  detail::block_part const first = detail::receive_part(socket);
  detail::owned_file const file{first.memory.file};
  detail::owned_file const lease{first.lease};
  shared_block received{stream};
  if (first.block_bytes == 0) return received;
  if (first.block_begin - first.memory.begin >= first.memory.bytes) {
    throw std::runtime_error{"receiving a block: the socket still holds parts of an earlier one"};
  }

  auto mapper = detail::layer_share::make<detail::direct_layer<detail::layer>>(
      "shared_block", std::make_unique<detail::received_source>(device, socket, first), device,
      memory_access::device);
  received.size_ = first.block_bytes;
  received.offset_ = first.block_begin - first.memory.begin;
  received.mapped_ = first.mapped_bytes;
  received.data_ =
      static_cast<std::byte*>(mapper->allocate(stream, received.mapped_, 1)) + received.offset_;
  received.mapper_ = std::move(mapper);
  return received;
}

shared_block& shared_block::operator=(shared_block other) noexcept {
  std::swap(stream_, other.stream_);
  std::swap(mapper_, other.mapper_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(offset_, other.offset_);
  std::swap(mapped_, other.mapped_);
  return *this;
}

shared_block::~shared_block() {
  if (!mapper_) return;
  resource_ref{*mapper_}.deallocate(stream_.ref(), static_cast<std::byte*>(data_) - offset_,
                                    mapped_, 1);
}

}  // namespace millpond
