"""The compiled allocators."""

import ctypes
from functools import cache
from pathlib import Path

import torch

from .._torch_plugin import host_plugin, torch_plugin

_RELEASE = (Path(torch.__file__).parent, torch.__version__, torch.version.git_version)


def shim_library() -> Path:
    """The file, which is compiled if it is not in the cache."""
    return torch_plugin(*_RELEASE).library()


@cache
def shim() -> ctypes.CDLL:
    """Its functions, which run without the GIL."""
    library = ctypes.CDLL(str(shim_library()))
    library.millpond_torch_install.restype = ctypes.c_bool
    return library


@cache
def _host_shim() -> ctypes.CDLL:
    return ctypes.CDLL(str(host_plugin(*_RELEASE).library()))


def serve_pinned_memory(serves: bool) -> None:
    """Compiles and loads nothing until it is first turned on."""
    if serves or _host_shim.cache_info().currsize:
        _host_shim().millpond_torch_serve_pinned(serves)
