#include "core/description/layer_registry.hpp"

#include <millpond/upstream/async_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/host_resource.hpp>
#include <millpond/upstream/managed_resource.hpp>
#include <millpond/upstream/pinned_resource.hpp>
#include <millpond/upstream/system_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

namespace millpond::detail {
namespace {

template <class Resource>
layer_entry plain_upstream(std::string_view name, std::string_view summary) {
  return {.name = name,
          .role = layer_role::upstream,
          .summary = summary,
          .access = [](layer_options const& /*options*/) { return Resource::access; },
          .make = [](layer_request const& /*request*/) { return Resource{}.share(); }};
}

layer_entry system_upstream() {
  layer_entry entry =
      plain_upstream<system_resource>("system", "Pageable host memory that kernels use directly");
  entry.options = {
      {"headroom", option_kind::amount, "device memory to leave for other allocators"}};
  entry.make = [](layer_request const& request) {
    return system_resource{system_options{.headroom = request.amount("headroom")}}.share();
  };
  return entry;
}

memory_access async_access(layer_options const& options) {
  return options.flag("managed") ? memory_access::host_device : memory_access::device;
}

export_handle export_of(layer_options const& options) {
  std::optional<std::string> const chosen = options.text("export");
  if (!chosen) return export_handle::none;
  return *chosen == "fd" ? export_handle::file_descriptor : export_handle::fabric;
}

layer_entry async_upstream() {
  return {.name = "async",
          .role = layer_role::upstream,
          .summary = "The driver's own pool, behind cudaMallocAsync",
          .options = {{"initial", option_kind::amount, "memory to take at once"},
                      {"release_threshold", option_kind::amount,
                       "memory to keep when a stream is synchronised (default: all)"},
                      {.name = "export",
                       .kind = option_kind::choice,
                       .help = "the kind of handle by which the pool can be shared",
                       .choices = {"fd", "fabric"}},
                      {"managed", option_kind::flag, "pool managed memory (CUDA 13)"}},
          .check =
              [](layer_options const& options) {
                async_layer::check({.export_as = export_of(options)}, async_access(options));
              },
          .access = &async_access,
          .make =
              [](layer_request const& request) {
                return async_layer::make({.initial_size = request.amount("initial").value_or(0),
                                          .release_threshold = request.amount("release_threshold"),
                                          .export_as = export_of(request)},
                                         async_access(request));
              }};
}

named_layer const named_cuda{
    [] { return plain_upstream<cuda_resource>("cuda", "cudaMalloc for each block"); }};
named_layer const named_virtual{[] {
  return plain_upstream<virtual_resource>("virtual",
                                          "Mapped pages, which a pool can move and extend");
}};
named_layer const named_managed{
    [] { return plain_upstream<managed_resource>("managed", "cudaMallocManaged for each block"); }};
named_layer const named_pinned{[] {
  return plain_upstream<pinned_resource>("pinned",
                                         "Page-locked host memory that every device reaches");
}};
named_layer const named_host{
    [] { return plain_upstream<host_resource>("host", "Pageable memory for the host alone"); }};
named_layer const named_system{system_upstream};
named_layer const named_async{async_upstream};

}  // namespace
}  // namespace millpond::detail
