"""PyTorch's CUDA tensors, from the resource of each device."""

from typing import Any

import torch
from torch.multiprocessing import reductions

from .._autograd import follow_backward
from .._scopes import tag
from ._history import extend_snapshots
from ._shim import serve_pinned_memory, shim

__all__ = ["install"]

_TOO_LATE = (
    "millpond.torch.install() was called too late: PyTorch has already started CUDA "
    "with its own allocator. Call it right after `import torch`, before anything "
    "makes a CUDA tensor or calls torch.cuda.set_device(), current_device() or the "
    "like. A process that receives CUDA tensors from one that uses millpond needs "
    "the call too. In a notebook, restart the kernel first."
)

_rebuild_with_current_allocator = reductions.rebuild_cuda_tensor


def install(*, share_between_streams: bool = False, pinned: bool = False) -> None:
    """Makes PyTorch allocate from the resource of each device, for good.

    It does not start CUDA. The first call for each version of PyTorch compiles a small
    library, which is cached. A later call only sets the options, for later tensors.

    Args:
        share_between_streams: Lets any stream have a freed block once the stream that
            allocated it has finished with it. That saves memory, but the program must
            call `record_stream` for every other stream that uses a tensor.
        pinned: Takes pinned host memory from `default_pinned_resource()`, which
            pins faster and does not round sizes up to powers of two.

    Raises:
        RuntimeError: PyTorch has started CUDA, was built without it, or is of a
            version that does not fit; or the library cannot be compiled.
    """
    if torch.version.cuda is None:
        raise RuntimeError(
            f"millpond.torch needs PyTorch built for CUDA, and {torch.__version__} "
            "is not"
        )
    is_first = not _is_installed()
    if is_first and torch.cuda.is_initialized():
        raise RuntimeError(_TOO_LATE)
    if not shim().millpond_torch_install(bool(share_between_streams)):
        raise RuntimeError(_TOO_LATE)
    if is_first:
        reductions.rebuild_cuda_tensor = _rebuild_cuda_tensor
        extend_snapshots()
        follow_backward(torch.autograd.Variable)
        # The first capture makes the generator's state on the device, for all graphs.
        graph: Any = torch.cuda.CUDAGraph
        graph.capture_begin = tag("")(graph.capture_begin)
    serve_pinned_memory(bool(pinned))


def _is_installed() -> bool:
    return bool(torch.cuda.get_allocator_backend() == "millpond")


def _rebuild_cuda_tensor(*description: Any) -> Any:
    """Runs in a process that receives a tensor, which only our allocator can open."""
    if not _is_installed():
        install()
    return _rebuild_with_current_allocator(*description)
