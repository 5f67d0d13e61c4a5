"""Makes Numba allocate from the resource of each device."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from numba import cuda
from numba.cuda.cudadrv import driver

from . import _core

__all__ = ["MemoryManager", "install"]

_CUDA_ERROR_OUT_OF_MEMORY = 2


class MemoryManager(cuda.HostOnlyCUDAMemoryManager):  # type: ignore[misc]
    """An External Memory Management plug-in."""

    interface_version = 1

    def __init__(self, *, context: Any) -> None:
        super().__init__(context=context)
        self._blocks: dict[object, _core.NumbaBlock] = {}
        self._deferred: list[_core.NumbaBlock] = []
        self._deferrals = 0

    def initialize(self) -> None:
        pass

    def memalloc(self, size: int) -> Any:
        try:
            block = _core.NumbaBlock(int(self.context.device.id), size)
        except _core.OutOfMemoryError as error:
            code = driver.binding.CUresult(_CUDA_ERROR_OUT_OF_MEMORY)
            raise driver.CudaAPIError(code, str(error)) from error
        key = object()
        self._blocks[key] = block
        return cuda.MemoryPointer(
            weakref.proxy(self.context),
            ctypes.c_void_p(block.ptr),
            size,
            finalizer=partial(self._release, key),
        )

    def _release(self, key: object) -> None:
        block = self._blocks.pop(key, None)
        if block is not None and self._deferrals:
            self._deferred.append(block)

    def reset(self) -> None:
        """Frees all of Numba's arrays, as its context may be about to end."""
        self._blocks.clear()
        self._deferred.clear()
        super().reset()

    @contextmanager
    def defer_cleanup(self) -> Iterator[None]:
        self._deferrals += 1
        try:
            with super().defer_cleanup():
                yield
        finally:
            self._deferrals -= 1
            if not self._deferrals:
                self._deferred.clear()

    def get_memory_info(self) -> Any:
        memory = _core.available_device_memory(int(self.context.device.id))
        return cuda.MemoryInfo(free=memory.free, total=memory.total)

    def get_ipc_handle(self, memory: Any) -> Any:
        try:
            return cuda.GetIpcHandleMixin.get_ipc_handle(self, memory)
        except driver.CudaAPIError as error:
            raise RuntimeError(
                "CUDA gives IPC handles only for memory from cudaMalloc. "
                'Use the resource "pool | cuda".'
            ) from error


# NUMBA_CUDA_MEMORY_MANAGER=millpond.numba looks for this name.
_numba_memory_manager = MemoryManager


def install() -> None:
    """Call it before Numba first uses a device. It does not start CUDA."""
    for device in driver.driver.list_devices():
        context = device.primary_context
        if context and not isinstance(context.memory_manager, MemoryManager):
            raise RuntimeError(
                "millpond.numba.install() came too late: Numba has chosen the memory "
                f"manager of device {device.id}. Call it before any other use of "
                "numba.cuda, or set NUMBA_CUDA_MEMORY_MANAGER=millpond.numba."
            )
    cuda.set_memory_manager(MemoryManager)
