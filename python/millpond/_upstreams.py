"""Where memory comes from. Each is for the current device unless given another."""

from collections.abc import Callable
from typing import Literal

from . import _core
from ._core import Resource, Stream
from ._layers import Layer, Size


class _Plain(Layer):
    def __init__(self, *, device: int | None = None) -> None:
        self._build(device=device)


class CudaResource(_Plain):
    """cudaMalloc for each block."""

    _name = "cuda"


class VirtualResource(_Plain):
    """Mapped pages, which a pool can move and extend."""

    _name = "virtual"


class ManagedResource(_Plain):
    """cudaMallocManaged for each block."""

    _name = "managed"


class PinnedResource(_Plain):
    """Page-locked host memory that every device reaches."""

    _name = "pinned"


class HostResource(_Plain):
    """Pageable memory for the host alone."""

    _name = "host"


class SystemResource(Layer):
    """Pageable host memory that kernels use directly."""

    _name = "system"

    def __init__(
        self, *, headroom: Size | None = None, device: int | None = None
    ) -> None:
        self._build(device=device, headroom=headroom)


class AsyncResource(Layer):
    """The driver's own pool, behind cudaMallocAsync."""

    _name = "async"

    def __init__(
        self,
        *,
        initial: Size | None = None,
        release_threshold: Size | None = None,
        export: Literal["fd", "fabric"] | None = None,
        managed: bool = False,
        device: int | None = None,
    ) -> None:
        self._build(
            device=device,
            initial=initial,
            release_threshold=release_threshold,
            export=export,
            managed=managed,
        )


class CallbackResource(Layer):
    """Device memory from two functions, which any thread may call.

    `allocate(size, stream, alignment)` returns an address, or 0 if there is no room.
    `deallocate(ptr, size, stream, alignment)` frees it. The stream lasts for the call.
    """

    _name = "callback"

    def __init__(
        self,
        allocate: Callable[[int, Stream, int], int],
        deallocate: Callable[[int, int, Stream, int], None],
        *,
        device: int = -1,
    ) -> None:
        Resource.__init__(self, _core.make_callback(allocate, deallocate, device))
