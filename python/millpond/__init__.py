"""Stream-ordered GPU memory resources. Importing this does not start CUDA."""

import importlib
from typing import TYPE_CHECKING

from ._core import VERSION as __version__
from ._core import (
    Counter,
    CudaError,
    DeviceBuffer,
    DeviceMemory,
    LeakReport,
    OutOfMemoryError,
    ReportKind,
    Resource,
    Statistics,
    Stream,
    Usage,
    available_device_memory,
    current_device,
    current_device_resource,
    current_label,
    current_tag,
    default_pinned_resource,
    device_count,
    device_is_simulated,
    device_name,
    enable_peer_access,
    gpu_is_available,
    make_resource,
    per_device_resource,
    reset_per_device_resource,
    select_device,
    set_current_device,
    set_current_device_resource,
    set_per_device_resource,
    sleep,
    wake,
)
from ._layer_classes import (
    AlignedAdaptor,
    ArenaResource,
    AsyncResource,
    BinningResource,
    CudaResource,
    FailingAdaptor,
    FallbackAdaptor,
    FixedSizeResource,
    FlightRecorderAdaptor,
    GuardAdaptor,
    HostResource,
    LimitingAdaptor,
    LoggingAdaptor,
    ManagedResource,
    PinnedResource,
    PoolResource,
    PrefetchAdaptor,
    ScratchResource,
    StatisticsAdaptor,
    SystemResource,
    TagAdaptor,
    ThreadSafeAdaptor,
    TrackingAdaptor,
    VirtualResource,
)
from ._layers import find_layer
from ._paths import include_dir, library_path
from ._protocols import StreamLike
from ._scopes import label, scoped_resource, set_report_handler, tag
from ._steering import FailureCallbackAdaptor
from ._upstreams import CallbackResource
from ._watching import StatisticsScope

__all__ = [
    "AlignedAdaptor",
    "ArenaResource",
    "AsyncResource",
    "BinningResource",
    "CallbackResource",
    "Counter",
    "CudaError",
    "CudaResource",
    "DeviceBuffer",
    "DeviceMemory",
    "FailingAdaptor",
    "FailureCallbackAdaptor",
    "FallbackAdaptor",
    "FixedSizeResource",
    "FlightRecorderAdaptor",
    "GuardAdaptor",
    "HostResource",
    "LeakReport",
    "LimitingAdaptor",
    "LoggingAdaptor",
    "ManagedResource",
    "OutOfMemoryError",
    "PinnedResource",
    "PoolResource",
    "PrefetchAdaptor",
    "ReportKind",
    "Resource",
    "ScratchResource",
    "Statistics",
    "StatisticsAdaptor",
    "StatisticsScope",
    "Stream",
    "StreamLike",
    "SystemResource",
    "TagAdaptor",
    "ThreadSafeAdaptor",
    "TrackingAdaptor",
    "Usage",
    "VirtualResource",
    "__version__",
    "available_device_memory",
    "current_device",
    "current_device_resource",
    "current_label",
    "current_tag",
    "default_pinned_resource",
    "device_count",
    "device_is_simulated",
    "device_name",
    "enable_peer_access",
    "find_layer",
    "gpu_is_available",
    "include_dir",
    "label",
    "library_path",
    "make_resource",
    "per_device_resource",
    "reset_per_device_resource",
    "scoped_resource",
    "select_device",
    "set_current_device",
    "set_current_device_resource",
    "set_per_device_resource",
    "set_report_handler",
    "sleep",
    "tag",
    "wake",
]

if TYPE_CHECKING:
    from . import cuda_core as cuda_core
    from . import cupy as cupy
    from . import numba as numba
    from . import rmm as rmm
    from . import testing as testing
    from . import torch as torch
    from . import warp as warp
else:

    def __getattr__(name):
        """Imports a framework only for a program that names it."""
        if name in ("cuda_core", "cupy", "numba", "rmm", "testing", "torch", "warp"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
