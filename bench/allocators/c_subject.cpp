#include "allocators/subject.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/millpond.h>

#include <stdexcept>

namespace millpond::bench {
namespace {

/// A layer, so that the harness reaches the C functions as it reaches a pool.
class c_calls final : public detail::layer {
 public:
  explicit c_calls(any_resource const& pool)
      : layer{pool.device(), memory_access::device}, installed_{pool} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t /*alignment*/) override {
    void* block = nullptr;
    if (millpond_malloc_async(&block, bytes, stream) != MILLPOND_SUCCESS) {
      throw std::runtime_error{millpond_last_error()};
    }
    return block;
  }
  // A bad free is reported, whatever becomes of the status.
  void deallocate(stream_ref stream, void* block, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) noexcept override {
    millpond_free_async(block, stream);
  }
  memory_usage usage() override { return current_device_resource().usage(); }
  [[nodiscard]] std::string name() const override { return "C"; }

 private:
  scoped_resource installed_;
};

}  // namespace

subject ours_from_c() {
  subject from_c = ours("pool").front();
  from_c.name = "millpond C";
  from_c.make = [make_pool = from_c.make](memory_cap cap) {
    return any_resource{detail::layer_share::make<c_calls>(make_pool(cap))};
  };
  return from_c;
}

}  // namespace millpond::bench
