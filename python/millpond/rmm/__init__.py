"""Makes RMM, and so cuDF, cuML and Dask-CUDA, allocate from the resource of each device."""

import ctypes
import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rmm
from rmm.mr import DeviceMemoryResource

from .. import _core
from .._native_build import NativePlugin

__all__ = ["MemoryResource", "install"]


class MemoryResource(DeviceMemoryResource):  # type: ignore[misc]
    """An RMM resource that draws on whichever resource millpond has for a device.

    That is the current device, unless given another. No call on it takes the GIL.
    """

    def __init__(self, device: int | None = None) -> None:
        source = _core.InstalledResource.of(
            _core.current_device() if device is None else device
        )
        head = object.__basicsize__
        size_of_fields = DeviceMemoryResource.__basicsize__ - head
        if not _attach()(id(self) + head, size_of_fields, source.address):
            raise RuntimeError(
                f"millpond does not know the resources of RMM {rmm.__version__}"
            )


def install() -> None:
    """Sets the resource of every device, for both RMM's Python and its C++.

    Call it before importing cuDF. It leaves alone a device whose resource already
    draws on millpond. The first call for each release of RMM compiles a small library,
    which is cached.

    Raises:
        RuntimeError: The release is not supported, or the library cannot be compiled.
    """
    for device in range(_core.device_count()):
        stack = list(_stack_of(rmm.mr.get_per_device_resource(device)))
        if isinstance(stack[-1], MemoryResource):
            continue
        rmm.mr.set_per_device_resource(device, MemoryResource(device))
        if any(isinstance(mr, rmm.mr.FailureCallbackResourceAdaptor) for mr in stack):
            warnings.warn(
                "millpond.rmm.install() replaced a FailureCallbackResourceAdaptor, "
                "which is how cuDF spills. Call it before importing cuDF.",
                RuntimeWarning,
                stacklevel=2,
            )


def _stack_of(resource: Any) -> Iterator[Any]:
    while resource is not None:
        yield resource
        resource = getattr(resource, "upstream_mr", None)


def _loaded_librmm() -> Path:
    """A wheel and a conda package both keep the headers in ../include from it."""
    with open("/proc/self/maps", errors="surrogateescape") as mappings:
        for line in mappings:
            if line.endswith("/librmm.so\n"):
                return Path(line[line.index("/") : -1])
    raise RuntimeError(
        f"millpond needs librmm.so, and RMM {rmm.__version__} has not loaded it"
    )


def _plugin() -> NativePlugin:
    librmm = _loaded_librmm()
    headers = librmm.parents[1] / "include"
    return NativePlugin(
        framework="RMM",
        version=rmm.__version__,
        supported=("26.08", "26.10"),
        source=Path(__file__).parent / "resource.cpp",
        # RMM's own CCCL must come before the toolkit's.
        flags=[f"-I{headers / 'rapids'}", f"-I{headers}", str(librmm)],
        build_id=rmm.__git_commit__,
    )


@functools.cache
def _attach() -> Any:
    attach = ctypes.PyDLL(str(_plugin().library())).millpond_rmm_attach
    attach.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
    attach.restype = ctypes.c_bool
    return attach
