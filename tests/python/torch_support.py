"""What the tests of PyTorch share. Importing it installs the allocator."""

import gc
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import millpond

torch = pytest.importorskip("torch")
if not millpond.gpu_is_available() or millpond.device_is_simulated():
    pytest.skip("needs a GPU", allow_module_level=True)

import millpond.torch

millpond.torch.install()

MiB = 1 << 20
EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
PROGRAMS = Path(__file__).parent / "torch_programs"


def filled(size, value=0):
    return torch.full((size,), value, dtype=torch.uint8, device="cuda")


def holds(tensor, value):
    return tensor.min().item() == tensor.max().item() == value


def stall():
    """Keeps the current stream busy for a fifth of a second or so."""
    torch.cuda._sleep(400_000_000)


def reserved_when_emptied():
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.memory_reserved()


def eventually(condition):
    """CUDA announces the end of a graph from a thread of its own."""
    deadline = time.monotonic() + 5
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def start_python(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(process):
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output
