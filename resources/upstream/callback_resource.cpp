#include <millpond/core/errors.hpp>
#include <millpond/upstream/callback_resource.hpp>

#include <stdexcept>

namespace millpond::detail {
namespace {

/// The two functions as a user's own resource, so that they get the same synchronous calls.
struct function_pair {
  allocate_function allocate;
  deallocate_function deallocate;
  int owner;

  [[nodiscard]] int device() const noexcept { return owner; }
};

class function_layer final : public callback_layer {
 public:
  function_layer(function_pair functions, memory_access access)
      : callback_layer{functions.owner, access}, functions_{std::move(functions)} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    try {
      void* const block = allocate_from_user<function_pair>(&functions_, stream, bytes, alignment);
      if (block != nullptr) return block;
    } catch (std::bad_alloc const&) {
      rethrow_as_out_of_memory(*this, bytes);
    }
    throw out_of_memory{
        {.stack = describe(), .requested = bytes, .cause = "the function returned null"}};
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    deallocate_to_user<function_pair>(&functions_, stream, block, bytes, alignment);
  }

  [[nodiscard]] std::string name() const override { return "callback"; }

 private:
  function_pair functions_;
};

}  // namespace

layer_share callback_layer::make(allocate_function allocate, deallocate_function deallocate,
                                 int device, memory_access access) {
  if (!allocate || !deallocate) {
    throw std::invalid_argument{"callback_resource needs two functions, and one is empty"};
  }
  return layer_share::make<function_layer>(
      function_pair{std::move(allocate), std::move(deallocate), device}, access);
}

}  // namespace millpond::detail
