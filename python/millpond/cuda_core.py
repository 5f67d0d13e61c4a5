"""Makes cuda.core allocate from the resource of each device."""

from typing import Any

import cuda.core

from . import _core

__all__ = ["MemoryResource", "install"]

if not hasattr(cuda.core, "CUDAOutOfMemoryError"):
    raise ImportError("millpond.cuda_core needs cuda.core 1.3 or later")


class MemoryResource(cuda.core.MemoryResource):  # type: ignore[misc]
    """Draws on whichever resource millpond has for a device: by default, the current one."""

    is_device_accessible = True
    is_host_accessible = False
    is_managed = False

    def __init__(self, device: Any = None) -> None:
        self._device = _core.current_device() if device is None else int(device)
        self._source = _core.InstalledResource.of(self._device)

    @property
    def device_id(self) -> int:
        return self._device

    def allocate(self, size: int, *, stream: Any) -> Any:
        """The buffer is freed on the same stream, unless it is closed on another."""
        if stream is None:
            raise TypeError("a stream is required: pass device.default_stream for that")
        try:
            ptr = self._source.allocate(size, stream)
        except _core.OutOfMemoryError as error:
            raise cuda.core.CUDAOutOfMemoryError(str(error)) from None
        try:
            return cuda.core.Buffer.from_handle(ptr, size, self, stream=stream)
        except BaseException:
            self._source.deallocate(ptr, stream)
            raise

    def deallocate(self, ptr: Any, size: int, *, stream: Any) -> None:
        self._source.deallocate(int(ptr), stream)


def install() -> None:
    """Sets `memory_resource` on every `Device`. Each thread has its own, so call it in each."""
    for device in cuda.core.Device.get_all_devices():
        device.memory_resource = MemoryResource(device)
