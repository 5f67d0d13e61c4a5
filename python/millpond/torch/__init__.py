"""PyTorch's CUDA tensors, from the resource of each device."""

import ctypes
from typing import Any

import torch
from torch.multiprocessing import reductions

from ._build import shim_library

__all__ = ["install"]

_TOO_LATE = (
    "millpond.torch.install() was called too late: PyTorch has already started CUDA "
    "with its own allocator. Call it right after `import torch`, before anything "
    "makes a CUDA tensor or calls torch.cuda.set_device(), current_device() or the "
    "like. A process that receives CUDA tensors from one that uses millpond needs "
    "the call too. In a notebook, restart the kernel first."
)

_rebuild_with_current_allocator = reductions.rebuild_cuda_tensor


def install() -> None:
    """Makes PyTorch allocate from the resource of each device, for good.

    It does not start CUDA, and a second call does nothing. The first call for each
    version of PyTorch compiles a small library, which is cached.

    Raises:
        RuntimeError: PyTorch has started CUDA, was built without it, or the
            library cannot be compiled.
    """
    if torch.version.cuda is None:
        raise RuntimeError(
            f"millpond.torch needs PyTorch built for CUDA, and {torch.__version__} "
            "is not"
        )
    if torch.cuda.get_allocator_backend() == "millpond":
        return
    if torch.cuda.is_initialized():
        raise RuntimeError(_TOO_LATE)
    take_over = ctypes.PyDLL(str(shim_library())).millpond_torch_install
    take_over.restype = ctypes.c_bool
    if not take_over():
        raise RuntimeError(_TOO_LATE)
    reductions.rebuild_cuda_tensor = _rebuild_cuda_tensor


def _rebuild_cuda_tensor(*description: Any) -> Any:
    """Runs in a process that receives a tensor, which only our allocator can open."""
    install()
    return _rebuild_with_current_allocator(*description)
