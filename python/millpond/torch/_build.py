"""Compiles the allocator against the installed PyTorch, once."""

from pathlib import Path

import torch

from .._native_build import NativePlugin

TORCH = Path(torch.__file__).parent


def shim_library() -> Path:
    """The compiled allocator."""
    return NativePlugin(
        framework="PyTorch",
        version=str(torch.__version__),
        supported=("2.9", "2.16"),
        source=Path(__file__).parent / "shim" / "allocator.cpp",
        # These libraries bring the CUDA runtime.
        flags=[f"-I{TORCH / 'include'}", f"-L{TORCH / 'lib'}", "-lc10_cuda", "-lc10"],
        build_id=torch.version.git_version,
    ).library()
