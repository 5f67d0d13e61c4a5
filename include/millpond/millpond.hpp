#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

// Everything but interop/ and testing/, which include other libraries.

#include <millpond/adaptors/aligned_adaptor.hpp>
#include <millpond/adaptors/failing_adaptor.hpp>
#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/adaptors/fallback_adaptor.hpp>
#include <millpond/adaptors/flight_recorder_adaptor.hpp>
#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/adaptors/prefetch_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/adaptors/thread_safe_adaptor.hpp>
#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/config/layer_list.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/containers/device_scalar.hpp>
#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/device_view.hpp>
#include <millpond/containers/device_viewer.hpp>
#include <millpond/containers/extent.hpp>
#include <millpond/containers/pinned_vector.hpp>
#include <millpond/containers/pmr_resource.hpp>
#include <millpond/containers/stream_allocator.hpp>
#include <millpond/core/alignment.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/label.hpp>
#include <millpond/core/report.hpp>
#include <millpond/core/resource.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/core/stream_ref.hpp>
#include <millpond/core/units.hpp>
#include <millpond/core/upstream_of.hpp>
#include <millpond/diagnostics/call_stack.hpp>
#include <millpond/diagnostics/leak_report.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/driver/free_memory.hpp>
#include <millpond/driver/peer_access.hpp>
#include <millpond/driver/prefetch.hpp>
#include <millpond/ordering/graph_group.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/ordering/stream_pool.hpp>
#include <millpond/pools/arena_resource.hpp>
#include <millpond/pools/binning_resource.hpp>
#include <millpond/pools/fixed_size_resource.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/pools/scratch_resource.hpp>
#include <millpond/pools/scratch_scope.hpp>
#include <millpond/upstream/async_resource.hpp>
#include <millpond/upstream/callback_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/host_resource.hpp>
#include <millpond/upstream/managed_resource.hpp>
#include <millpond/upstream/pinned_resource.hpp>
#include <millpond/upstream/shared_block.hpp>
#include <millpond/upstream/system_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#endif
