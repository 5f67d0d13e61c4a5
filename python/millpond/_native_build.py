"""Compiles a plug-in against the installed release of its framework, once."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ._paths import include_dir, library_path

FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden"]
CUDA_HEADERS = ["cuda.h", "cuda_runtime.h", "crt/host_config.h"]


@dataclass(frozen=True)
class NativePlugin:
    """A shared library that links both millpond and a framework.

    Attributes:
        framework: Its name, for messages.
        version: The installed version, as the framework writes it.
        supported: The oldest and the newest release that fit, as "major.minor".
        source: The file to compile. Its folder holds the plug-in's other sources.
        flags: The framework's include folders, definitions and libraries.
        build_id: Tells apart two builds of the framework that have the same version.
    """

    framework: str
    version: str
    supported: tuple[str, str]
    source: Path
    flags: Sequence[str]
    build_id: str = ""

    def library(self) -> Path:
        """The compiled file. Of several processes, one builds and the rest wait.

        Raises:
            RuntimeError: The version is not supported, or the build fails.
        """
        self._check_version()
        library = _cache_folder() / f"{self.framework.lower()}-{self._fingerprint()}.so"
        if library.exists():
            return library
        try:
            library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with library.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not library.exists():
                    self._compile(library)
        except OSError as error:
            raise RuntimeError(
                f"millpond cannot keep its plug-in for {self.framework} in "
                f"{library.parent} ({error}). Set MILLPOND_CACHE_DIR to a folder that "
                "you can write to."
            ) from error
        return library

    def _check_version(self) -> None:
        oldest, newest = self.supported
        if not release_of(oldest) <= release_of(self.version) <= release_of(newest):
            raise RuntimeError(
                f"millpond supports {self.framework} {oldest} to {newest}, and "
                f"{self.version} is installed"
            )

    def _fingerprint(self) -> str:
        """Of all that the library depends on. Machines may share a home folder."""
        versions = [self.version, self.build_id, self.source.name, library_path().name]
        versions += [*FLAGS, os.uname().machine, str(os.confstr("CS_GNU_LIBC_VERSION"))]
        # Where the framework is installed does not change the result.
        versions += [flag for flag in self.flags if "/" not in flag]
        digest = hashlib.sha256(repr(versions).encode())
        for folder in (self.source.parent, include_dir() / "millpond"):
            for source in sorted(folder.rglob("*.[ch]pp")):
                digest.update(source.read_bytes())
        return digest.hexdigest()[:20]

    def _compile(self, library: Path) -> None:
        log = library.with_suffix(".log")
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            output = Path(scratch) / library.name
            command = [*self._compiler(), *FLAGS, str(self.source), "-o", str(output)]
            # The libraries are loaded before the plug-in, so it needs no search path.
            command += [f"-I{include_dir()}", str(library_path()), *self.flags]
            command += [f"-I{self._cuda_headers()}"]
            with log.open("wb", buffering=0) as stream:
                stream.write(os.fsencode(shlex.join(command)) + b"\n")
                done = subprocess.run(
                    command, stdout=stream, stderr=stream, check=False
                )
            if done.returncode != 0:
                raise RuntimeError(
                    f"millpond could not compile its plug-in for {self.framework} "
                    f"{self.version}. The compiler's output is in {log}"
                )
            output.replace(library)
        log.unlink()

    def _compiler(self) -> list[str]:
        compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
        if shutil.which(compiler[0]) is None:
            raise RuntimeError(
                f"millpond needs a C++20 compiler for its plug-in for {self.framework}, "
                f"and {compiler[0]!r} is not installed. Install g++, or set CXX."
            )
        return compiler

    def _cuda_headers(self) -> Path:
        for folder in _places_for_cuda_headers():
            if all((folder / header).exists() for header in CUDA_HEADERS):
                return folder
        raise RuntimeError(
            f"millpond needs CUDA's headers to compile its plug-in for {self.framework}, "
            "and found none. Set CUDA_HOME to a CUDA toolkit, or run "
            "pip install 'cuda-toolkit[cudart,crt]'."
        )


def release_of(version: str) -> list[int]:
    """The major and minor numbers of a version such as 2.11.0a0+cu130."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _cache_folder() -> Path:
    if chosen := os.environ.get("MILLPOND_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "millpond")


def _places_for_cuda_headers() -> Iterator[Path]:
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if toolkit := os.environ.get(variable):
            yield Path(toolkit, "include")
    for packages in sys.path:
        yield from sorted(Path(packages).glob("nvidia/*/include"))
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parents[1] / "include"
    yield Path("/usr/local/cuda/include")
    # Triton comes with PyTorch's wheels, so those need no toolkit.
    for packages in sys.path:
        yield Path(packages, "triton/backends/nvidia/include")
