"""The compiled allocator."""

import ctypes
from functools import cache
from pathlib import Path

import torch

from .._torch_plugin import torch_plugin


def shim_library() -> Path:
    """The file, which is compiled if it is not in the cache."""
    folder = Path(torch.__file__).parent
    return torch_plugin(folder, torch.__version__, torch.version.git_version).library()


@cache
def shim() -> ctypes.CDLL:
    """Its functions, which run without the GIL."""
    library = ctypes.CDLL(str(shim_library()))
    library.millpond_torch_install.restype = ctypes.c_bool
    return library
