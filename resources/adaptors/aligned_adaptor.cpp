#include "core/address.hpp"
#include "core/block_map.hpp"
#include "core/description/layer_registry.hpp"
#include "core/reporting.hpp"

#include <millpond/adaptors/aligned_adaptor.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace millpond::detail {
namespace {

class aligning_layer final : public aligned_layer {
 public:
  aligning_layer(layer_share upstream, aligned_options options)
      : aligned_layer{std::move(upstream)}, options_{options} {
    check_alignment(options.alignment);
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t asked) override {
    std::size_t const alignment = alignment_for(bytes, asked);
    void* const block = adaptor_layer::allocate(stream, bytes, alignment);
    if (is_aligned(address_of(block), alignment)) [[likely]] {
      return block;
    }
    upstream().deallocate(stream, block, bytes, alignment);
    return allocate_padded(stream, bytes, alignment);
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t asked) noexcept override {
    std::size_t const alignment = alignment_for(bytes, asked);
    auto const padded = padded_.take(block, bytes);
    if (!padded) {
      upstream().deallocate(stream, block, bytes, alignment);
    } else if (padded->bytes == bytes) {
      upstream().deallocate(stream, padded->note.start, padded->note.bytes, alignment);
    } else {
      report_bad_free(*this, block, bytes, padded->bytes);
    }
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t asked) override {
    std::size_t const alignment = alignment_for(bytes, asked);
    if (alignment != alignment_for(new_bytes, asked) || padded_.find(block)) return nullptr;
    return upstream().grow(stream, block, bytes, new_bytes, alignment);
  }

  std::size_t size_of(void* block) noexcept override {
    auto const padded = padded_.find(block);
    return padded ? padded->bytes : upstream().size_of(block);
  }

  void record_use(void* block, stream_ref stream) override {
    auto const padded = padded_.find(block);
    upstream().record_use(padded ? padded->note.start : block, stream);
  }

  bool is_asleep(void* block) noexcept override {
    auto const padded = padded_.find(block);
    return upstream().is_asleep(padded ? padded->note.start : block);
  }

  [[nodiscard]] std::string name() const override {
    std::string text = "aligned(" + memory_amount{options_.alignment}.describe();
    if (options_.threshold != 0)
      text += ", threshold=" + memory_amount{options_.threshold}.describe();
    return text + ")";
  }

 private:
  struct whole_block {
    void* start;
    std::size_t bytes;
  };

  [[nodiscard]] std::size_t alignment_for(std::size_t bytes, std::size_t asked) const noexcept {
    return bytes < options_.threshold ? asked : std::max(asked, options_.alignment);
  }

  void* allocate_padded(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    std::size_t const whole_bytes = bytes + alignment - 1;
    void* const start = adaptor_layer::allocate(stream, whole_bytes, alignment);
    absl::Cleanup give_back = [&] { upstream().deallocate(stream, start, whole_bytes, alignment); };
    void* const block = pointer_to(align_up(address_of(start), alignment));
    padded_.add(block, {bytes, {start, whole_bytes}});
    std::move(give_back).Cancel();
    return block;
  }

  aligned_options options_;
  block_map<whole_block> padded_;
};

named_layer const named{[] {
  return layer_entry{
      .name = "aligned",
      .summary = "Gives every block at least an alignment",
      .options = {{"alignment", option_kind::size, "a power of two", true},
                  {"threshold", option_kind::size, "smaller blocks are left as they are"}},
      .check = [](layer_options const& given) { check_alignment(*given.size("alignment")); },
      .make =
          [](layer_request const& given) {
            return aligned_layer::make(
                given.below, {*given.size("alignment"), given.size("threshold").value_or(0)});
          }};
}};

}  // namespace

layer_share aligned_layer::make(layer_share upstream, aligned_options options) {
  return layer_share::make<aligning_layer>(std::move(upstream), options);
}

}  // namespace millpond::detail
