#include "core/description/layer_registry.hpp"

#include <millpond/adaptors/tag_adaptor.hpp>
#include <millpond/core/quoting.hpp>
#include <millpond/core/tag.hpp>

#include <stdexcept>

namespace millpond::detail {
namespace {

class tagging_layer final : public tag_layer {
 public:
  tagging_layer(layer_share upstream, std::string_view name)
      : tag_layer{std::move(upstream)}, tag_{name} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    scoped_tag const scope{tag_};
    return adaptor_layer::allocate(stream, bytes, alignment);
  }

  [[nodiscard]] std::string name() const override {
    return "tag(" + quote_if_needed(tag_.name()) + ")";
  }

 private:
  memory_tag tag_;
};

named_layer const named{[] {
  return layer_entry{
      .name = "tag",
      .summary = "Puts its blocks on pages of their own, which can sleep apart",
      .options = {{"name", option_kind::text, "what sleep and wake call them", true}},
      .make = [](layer_request const& given) {
        return tag_layer::make(given.below, *given.text("name"));
      }};
}};

}  // namespace

layer_share tag_layer::make(layer_share upstream, std::string_view name) {
  if (name.empty()) throw std::invalid_argument{"a tag layer needs a name"};
  return layer_share::make<tagging_layer>(std::move(upstream), name);
}

}  // namespace millpond::detail
