"""What one process measures, under one of PyTorch's allocators."""

import hashlib
import os
import time
import timeit
from dataclasses import dataclass

import torch
from torch_workloads import WORKLOADS

import millpond.torch

OURS = "millpond"
DEFAULT = "PyTorch"
EXPANDABLE = "PyTorch expandable"
RMM = "RMM pool"


@dataclass
class Run:
    seconds: float
    peak_live: int
    peak_reserved: int
    digest: str


def start_with(allocator):
    if allocator == OURS:
        millpond.torch.install()
    elif allocator == EXPANDABLE:
        torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    elif allocator == RMM:
        import rmm
        from rmm.allocators.torch import rmm_torch_allocator

        rmm.reinitialize(pool_allocator=True, initial_pool_size=1 << 30)
        torch.cuda.memory.change_current_allocator(rmm_torch_allocator)
    torch.cuda.synchronize()


def run_workload(name, allocator, scale, cap=None):
    """Times all but the making of CUDA's context. False if it runs out of memory."""
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    start_with(allocator)
    if cap is not None:
        torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    torch.manual_seed(0)
    torch.set_default_device("cuda")

    start = time.perf_counter()
    try:
        results = WORKLOADS[name](scale)
    except torch.OutOfMemoryError:
        return False
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start

    stats = torch.cuda.memory_stats()
    contents = b"".join(each.cpu().numpy().tobytes() for each in results)
    return Run(
        seconds,
        stats["requested_bytes.all.peak"],
        stats["reserved_bytes.all.peak"],
        hashlib.sha256(contents).hexdigest()[:12],
    )


def time_empty(allocator):
    """Nanoseconds to make and drop a tensor: on the default stream, then on another."""
    start_with(allocator)
    names = {"empty": torch.empty, "device": torch.device("cuda", 0)}
    timer = timeit.Timer("empty(1024, device=device)", globals=names)
    times = []
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            times.append(min(timer.repeat(repeat=20, number=5000)) / 5000 * 1e9)
    return times


def take_turns(allocator):
    """Whether PyTorch and CuPy can each fill 60% of the device, three times in turn."""
    import cupy

    if allocator == OURS:
        import millpond.cupy

        millpond.cupy.install()
    start_with(allocator)
    size = int(0.6 * torch.cuda.mem_get_info()[1])
    try:
        for turn in range(3):
            assert torch.full((size,), turn, dtype=torch.uint8, device=0)[-1] == turn
            assert cupy.full(size, turn + 1, cupy.uint8)[-1] == turn + 1
    except (torch.OutOfMemoryError, MemoryError):
        return False
    return True
