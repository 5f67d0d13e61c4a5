#!/usr/bin/env python3
"""Compiles and links the allocator against releases of PyTorch.

Of each wheel it keeps c10's headers and libraries, in build/torch. With --run, a C++
program then uses the allocator on the GPU. Set PYTHONPATH to build/release/python.
"""

import argparse
import dataclasses
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from millpond._native_build import release_of
from millpond._paths import library_path
from millpond._torch_plugin import SUPPORTED, torch_plugin

ROOT = Path(__file__).parents[1]
KEPT = re.compile(
    r"torch/(include/(c10/|torch/headeronly/|ATen/core/CachingHostAllocator)|lib/libc10)"
)
OLDEST, NEWEST = SUPPORTED
EVERY = [f"2.{n}" for n in range(release_of(OLDEST)[1], release_of(NEWEST)[1] + 1)]


def fetch(version: str) -> Path:
    folder = ROOT / "build" / "torch" / version
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download = [sys.executable, "-m", "pip", "download", f"torch=={version}.*"]
            download += ["--quiet", "--no-deps", "--no-cache-dir", "--dest", scratch]
            download += ["--only-binary=:all:", "--python-version=3.12"]
            download += [f"--platform=manylinux_2_28_{platform.machine()}"]
            subprocess.run(download, check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(scratch, filter(KEPT.match, wheel.namelist()))
            Path(scratch, "torch").rename(folder)
    return folder


def check(version: str, toolkit: Path, runs: bool) -> None:
    folder = fetch(version)
    runtime = [f"-L{toolkit / 'lib64'}", "-lcudart"]
    plugin = torch_plugin(folder, version)
    strict = [*plugin.flags, *runtime, "-Wl,--no-undefined", *([] if runs else ["-O0"])]
    library = dataclasses.replace(plugin, flags=strict).library()
    print(f"PyTorch {version}: compiles and links", flush=True)
    if not runs:
        return
    program = folder / "use_allocator"
    search = f"{folder / 'lib'}:{library_path().parent}:{toolkit / 'lib64'}"
    build = [
        "c++",
        "-std=c++20",
        str(ROOT / "tests/python/torch_programs/use_allocator.cpp"),
    ]
    build += ["-o", str(program), str(library), f"-I{toolkit / 'include'}"]
    build += [*plugin.flags, *runtime, f"-Wl,--disable-new-dtags,-rpath,{search}"]
    subprocess.run(build, check=True)
    subprocess.run([program], check=True)
    print(f"PyTorch {version}: runs", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", default=EVERY, help="such as 2.16")
    parser.add_argument("--ends", action="store_true", help="the oldest and the newest")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--toolkit", type=Path, default="/usr/local/cuda")
    options = parser.parse_args()
    os.environ["MILLPOND_CACHE_DIR"] = str(ROOT / "build" / "torch")
    os.environ["CUDA_HOME"] = str(options.toolkit)
    with ThreadPoolExecutor(2) as threads:
        versions = SUPPORTED if options.ends else options.versions
        list(
            threads.map(
                lambda each: check(each, options.toolkit, options.run), versions
            )
        )


if __name__ == "__main__":
    main()
