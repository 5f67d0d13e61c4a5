#pragma once

#include "log/writer/call.hpp"

#include <millpond/core/adaptor_layer.hpp>

#include <absl/cleanup/cleanup.h>

#include <utility>

namespace millpond::detail {

[[nodiscard]] call_context context_of(adaptor_layer const& recorder);
/// Made now, by the calling thread.
[[nodiscard]] logged_call make_call(call_kind kind, stream_ref stream, void* block,
                                    std::size_t bytes, std::size_t alignment,
                                    call_stack caller) noexcept;
/// As much as can be learned of a request that has just failed below `recorder`.
[[nodiscard]] failure_details describe_failure(adaptor_layer const& recorder,
                                               shortage const& facts) noexcept;

/// An adaptor that hands each call to `record`. `Interface` is an `adaptor_layer`.
///
/// An allocation is recorded after it is made and a free before, so that in the record an address
/// is always freed before it is used again.
template <class Interface>
class recording_layer : public Interface {
 public:
  explicit recording_layer(layer_share below)
      : Interface{std::move(below)}, context_{context_of(*this)} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) final {
    auto const fail = [&](shortage const& facts) {
      failure_details const details = describe_failure(*this, facts);
      record(make_call(call_kind::failure, stream, nullptr, bytes, alignment, caller()), &details);
    };
    void* block = nullptr;
    try {
      block = this->upstream().allocate(stream, bytes, alignment);
    } catch (out_of_memory& error) {
      fail(error.facts());
      error.set_stack(this->describe());
      throw;
    } catch (...) {
      fail({});
      throw;
    }
    note(call_kind::allocate, stream, block, bytes, alignment, caller());
    return block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept final {
    note(call_kind::free, stream, block, bytes, alignment);
    this->upstream().deallocate(stream, block, bytes, alignment);
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) final {
    note(call_kind::grow_begins, stream, block, bytes, alignment);
    void* grown = nullptr;
    absl::Cleanup const settle = [&] {
      note(grown != nullptr ? call_kind::grow_moved : call_kind::grow_declined, stream, block,
           bytes, alignment);
      if (grown != nullptr)
        note(call_kind::allocate, stream, grown, new_bytes, alignment, caller());
    };
    grown = this->upstream().grow(stream, block, bytes, new_bytes, alignment);
    return grown;
  }

  void record_use(void* block, stream_ref stream) final {
    this->upstream().record_use(block, stream);
    if (!stream.is_none()) note(call_kind::record_use, stream, block, 0, 1);
  }

 protected:
  /// Only a failure has `failure`.
  virtual void record(logged_call const& call, failure_details const* failure) noexcept = 0;
  /// The stack to keep for a request.
  [[nodiscard]] virtual call_stack caller() const noexcept = 0;

  [[nodiscard]] call_context& context() noexcept { return context_; }

 private:
  void note(call_kind kind, stream_ref stream, void* block, std::size_t bytes,
            std::size_t alignment, call_stack from = {}) noexcept {
    record(make_call(kind, stream, block, bytes, alignment, from), nullptr);
  }

  call_context context_;
};

}  // namespace millpond::detail
