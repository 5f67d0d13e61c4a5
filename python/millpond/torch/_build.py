"""Compiles the allocator against the installed PyTorch, once."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from .._paths import include_dir, library_path

SOURCES = Path(__file__).parent / "shim"
TORCH = Path(torch.__file__).parent
FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden"]
CUDA_HEADERS = ["cuda.h", "cuda_runtime.h", "crt/host_config.h"]


def shim_library() -> Path:
    """The compiled allocator. Of several processes, one builds and the rest wait."""
    library = _cache_folder() / f"torch-{_fingerprint()}.so"
    if library.exists():
        return library
    try:
        library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with library.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not library.exists():
                with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                    _compile(Path(scratch) / library.name).replace(library)
    except OSError as error:
        raise RuntimeError(
            f"millpond cannot keep its PyTorch allocator in {library.parent} "
            f"({error}). Set MILLPOND_CACHE_DIR to a folder that you can write to."
        ) from error
    return library


def _cache_folder() -> Path:
    if chosen := os.environ.get("MILLPOND_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "millpond")


def _fingerprint() -> str:
    """Of all that the library depends on. Machines may share a home folder."""
    versions = [torch.__version__, torch.version.git_version, os.uname().machine]
    versions += [os.confstr("CS_GNU_LIBC_VERSION"), library_path().name, *FLAGS]
    digest = hashlib.sha256(repr(versions).encode())
    for folder in (SOURCES, include_dir() / "millpond"):
        for source in sorted(folder.rglob("*.[ch]pp")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def _places_for_cuda_headers() -> Iterator[Path]:
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if toolkit := os.environ.get(variable):
            yield Path(toolkit, "include")
    yield from sorted(TORCH.parent.glob("nvidia/*/include"))
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parents[1] / "include"
    yield Path("/usr/local/cuda/include")
    # Triton comes with PyTorch's wheels, so those need no toolkit.
    yield TORCH.parent / "triton/backends/nvidia/include"


def _cuda_headers() -> Path:
    for folder in _places_for_cuda_headers():
        if all((folder / header).exists() for header in CUDA_HEADERS):
            return folder
    raise RuntimeError(
        "millpond needs CUDA's headers to compile its PyTorch allocator, and found "
        "none. Set CUDA_HOME to a CUDA toolkit."
    )


def _compile(output: Path) -> Path:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if shutil.which(compiler[0]) is None:
        raise RuntimeError(
            "millpond needs a C++20 compiler for its PyTorch allocator, and "
            f"{compiler[0]!r} is not installed. Install g++, or set CXX."
        )
    command = [*compiler, *FLAGS, str(SOURCES / "allocator.cpp"), "-o", str(output)]
    command += [f"-I{each}" for each in (include_dir(), TORCH / "include")]
    command += [f"-I{_cuda_headers()}"]
    # These are loaded already, so it needs no search path. They bring the CUDA runtime.
    command += [str(library_path()), f"-L{TORCH / 'lib'}", "-lc10_cuda", "-lc10"]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False
    )
    if result.returncode != 0:
        raise RuntimeError(
            f"millpond could not compile its allocator for PyTorch {torch.__version__} "
            f"(it is written for 2.11):\n{shlex.join(command)}\n{result.stderr[:4000]}"
        )
    return output
