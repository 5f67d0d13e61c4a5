"""Makes CuPy allocate from the resource of each device, on its current stream."""

from collections.abc import Callable
from typing import Any, cast

import cupy
from cupy_backends.cuda import stream as backend_stream
from cupy_backends.cuda.api import driver, runtime

from . import _core

__all__ = ["allocator", "install"]

_CUDA_ERROR_MEMORY_ALLOCATION = 2

_own_pool = cupy.get_default_memory_pool()
_own_pinned_pool = cupy.get_default_pinned_memory_pool()


class _Glue:
    """What the allocator, which is in C++, needs of CuPy."""

    get_current_stream = cupy.cuda.get_current_stream
    default_stream = backend_stream.get_default_stream_ptr()
    get_limit = _own_pool.get_limit
    Stream = cupy.cuda.Stream
    BaseMemory = cupy.cuda.BaseMemory
    MemoryPointer = cupy.cuda.MemoryPointer

    @staticmethod
    def refuse(size: int, live: int, cap: int, message: str) -> None:
        # A local name for the error would keep its traceback's arrays alive in a cycle.
        raise cupy.cuda.memory.OutOfMemoryError(
            size, live, cap
        ) from _core.OutOfMemoryError(message)


_native = _core.CupyAllocator.make(_Glue)

allocator = cast(Callable[[int], Any], _native.function())
"""For `cupy.cuda.using_allocator` and `cupy.cuda.set_allocator`."""


class _DefaultPool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    """What `cupy.get_default_memory_pool()` gives: CuPy's part of each device's resource."""

    def malloc(self, size: int) -> Any:
        return allocator(size)

    def free_all_blocks(self, stream: Any = None) -> None:
        _core.current_device_resource().trim()

    def used_bytes(self) -> int:
        return _native.used_bytes()

    def free_bytes(self) -> int:
        return _core.current_device_resource().usage().idle

    def total_bytes(self) -> int:
        return self.used_bytes() + self.free_bytes()

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        _own_pool.set_limit(size, fraction)
        _native.set_limit(self.get_limit())

    def get_limit(self) -> int:
        return int(_own_pool.get_limit())


class _PinnedPool(cupy.cuda.PinnedMemoryPool):  # type: ignore[misc]
    """What `cupy.get_default_pinned_memory_pool()` gives."""

    def malloc(self, size: int) -> Any:
        try:
            return cupy.cuda.PinnedMemoryPointer(_core.PinnedMemory(size), 0)
        except _core.OutOfMemoryError as error:
            # On this error alone, CuPy's copies go on without pinned memory.
            raise runtime.CUDARuntimeError(_CUDA_ERROR_MEMORY_ALLOCATION) from error

    def free_all_blocks(self) -> None:
        super().free_all_blocks()  # which lets go of what finished copies were using
        _own_pinned_pool.free_all_blocks()
        _core.default_pinned_resource().trim()


def _use_pinned_pool(pool: Any) -> None:
    cupy.cuda.set_pinned_memory_allocator(pool.malloc)
    cupy._default_pinned_memory_pool = pool


def _cuda_has_started() -> bool:
    try:
        driver.ctxGetCurrent()
    except RuntimeError:
        return False
    return True


def install(*, share_between_streams: bool = False, pinned: bool = False) -> None:
    """Call it before CuPy makes its first array. It does not start CUDA.

    A later call only sets the options, for later arrays.

    Args:
        share_between_streams: Lets any stream have a freed block once the stream that
            allocated it has finished with it. That saves memory, but before an array is
            dropped, that stream must wait for every other that has used it.
        pinned: Takes pinned host memory from `default_pinned_resource()`, which
            pins faster and does not round sizes up to powers of two.
    """
    if cupy.cuda.get_allocator() is not allocator and _cuda_has_started():
        if used := _own_pool.used_bytes():
            raise RuntimeError(
                f"millpond.cupy.install() came too late: arrays hold {used} bytes of "
                "CuPy's own pool. Call it before making any array, or drop them first."
            )
        _own_pool.free_all_blocks()
    _native.share_between_streams(bool(share_between_streams))
    cupy.cuda.set_allocator(allocator)
    cupy._default_memory_pool = _DefaultPool()
    if pinned:
        _use_pinned_pool(_PinnedPool())
    elif isinstance(cupy.get_default_pinned_memory_pool(), _PinnedPool):
        _use_pinned_pool(_own_pinned_pool)
