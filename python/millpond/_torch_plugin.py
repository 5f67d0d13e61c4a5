"""How the allocator for PyTorch is compiled. This needs no import of PyTorch."""

from dataclasses import replace
from pathlib import Path

from ._native_build import NativePlugin, release_of

SUPPORTED = ("2.9", "2.16")


def torch_plugin(folder: Path, version: str, build_id: str = "") -> NativePlugin:
    """For the release whose package is in `folder`."""
    return NativePlugin(
        framework="PyTorch",
        version=version,
        supported=SUPPORTED,
        source=Path(__file__).parent / "torch" / "shim" / "allocator.cpp",
        flags=[
            f"-DMILLPOND_TORCH_MINOR={release_of(version)[-1]}",
            f"-I{folder / 'include'}",
            f"-L{folder / 'lib'}",
            # These bring the CUDA runtime.
            "-lc10_cuda",
            "-lc10",
        ],
        build_id=build_id,
    )


def host_plugin(folder: Path, version: str, build_id: str = "") -> NativePlugin:
    """The same for the allocator of pinned memory."""
    device = torch_plugin(folder, version, build_id)
    return replace(
        device,
        source=device.source.with_name("host_allocator.cpp"),
        flags=[*device.flags, "-ltorch_cpu"],
    )
