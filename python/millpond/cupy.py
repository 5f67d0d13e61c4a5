"""Makes CuPy allocate from the resource of each device, on its current stream."""

from typing import Any

import cupy
from cupy_backends.cuda import stream as backend_stream
from cupy_backends.cuda.api import driver

from . import _core

__all__ = ["allocator", "install"]


class _Glue:
    """What the allocator, which is in C++, needs of CuPy."""

    get_current_stream = cupy.cuda.get_current_stream
    ExternalStream = cupy.cuda.ExternalStream
    BaseMemory = cupy.cuda.BaseMemory
    MemoryPointer = cupy.cuda.MemoryPointer

    @staticmethod
    def handle_of(stream: Any) -> int:
        return int(stream.ptr or backend_stream.get_default_stream_ptr())

    @staticmethod
    def owns_handle(stream: Any) -> bool:
        """Whether the handle is sure to be valid for as long as the object lives."""
        borrowed = getattr(stream, "_foreign_stream_ref", None) is not None
        return isinstance(stream, cupy.cuda.Stream) and not borrowed

    @staticmethod
    def refuse(size: int, live: int, cap: int, message: str) -> None:
        error = cupy.cuda.memory.OutOfMemoryError(size, live, cap)
        raise error from _core.OutOfMemoryError(message)


allocator = _core.make_cupy_allocator(_Glue)
"""For `cupy.cuda.using_allocator` and `cupy.cuda.set_allocator`."""


def _cuda_has_started() -> bool:
    try:
        driver.ctxGetCurrent()
    except RuntimeError:
        return False
    return True


def install() -> None:
    """Call it before CuPy makes its first array. It does not start CUDA."""
    if cupy.cuda.get_allocator() is allocator:
        return
    if _cuda_has_started():
        own_pool = cupy.get_default_memory_pool()
        if used := own_pool.used_bytes():
            raise RuntimeError(
                f"millpond.cupy.install() came too late: arrays hold {used} bytes of "
                "CuPy's own pool. Call it before making any array, or drop them first."
            )
        own_pool.free_all_blocks()
    cupy.cuda.set_allocator(allocator)
