#include "upstream/direct_layer.hpp"
#include "upstream/pageable_source.hpp"

#include <millpond/upstream/host_resource.hpp>

namespace millpond {

host_resource::host_resource()
    : resource_handle{detail::layer_share::make<detail::interchangeable_layer<layer_type>>(
          "host", std::make_unique<detail::pageable_source>(), any_device, access)} {}

}  // namespace millpond
