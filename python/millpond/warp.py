"""Makes Warp allocate from the resource of each device."""

from typing import Any

import warp

from . import _core

__all__ = ["Allocator", "install"]

if not hasattr(warp, "set_device_allocator"):
    raise ImportError("millpond.warp needs a Warp that has set_device_allocator()")


class Allocator:
    """Draws on whichever resource millpond has for one of Warp's CUDA devices."""

    def __init__(self, device: Any = None) -> None:
        self._device = warp.get_device(device)
        if not self._device.is_cuda:
            raise ValueError(f"millpond needs a CUDA device, and got '{self._device}'")
        self._source = _core.InstalledResource.of(self._device.ordinal)

    def allocate(self, size_in_bytes: int) -> int:
        try:
            return self._source.allocate(size_in_bytes, self._device.stream)
        except _core.OutOfMemoryError as error:
            raise RuntimeError(
                f"Failed to allocate {size_in_bytes} bytes on device '{self._device}'"
            ) from error

    def deallocate(self, ptr: int, size_in_bytes: int) -> None:
        # Warp lets any of its streams, which are all blocking, use an array.
        self._source.deallocate_behind_blocking_streams(ptr, self._device.stream)


def install() -> None:
    """Sets the allocator of every CUDA device. Arrays made earlier keep their own."""
    devices = warp.get_cuda_devices()
    if not devices:
        raise RuntimeError("millpond.warp needs a CUDA device, and Warp found none")
    for device in devices:
        warp.set_device_allocator(device, Allocator(device))
