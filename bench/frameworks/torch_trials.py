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
SHARING = "millpond, sharing"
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
    if allocator in (OURS, SHARING):
        millpond.torch.install(share_between_streams=allocator == SHARING)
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
    # cuDNN's attention would spend most of the run on a plan for each new shape.
    torch.backends.cuda.enable_cudnn_sdp(False)

    start = time.perf_counter()
    try:
        results = WORKLOADS[name](scale)
    except torch.OutOfMemoryError:
        return False
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start

    stats = torch.cuda.memory_stats()
    contents = b"".join(each.cpu().double().numpy().tobytes() for each in results)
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


def time_history(allocator):
    """Nanoseconds that recording with Python stacks adds to a tensor, 5 and 50 calls deep."""
    start_with(allocator)
    names = {"empty": torch.empty, "device": torch.device("cuda", 0)}
    timer = timeit.Timer("empty(1024, device=device)", globals=names)

    def at_depth(depth):
        return (
            at_depth(depth - 1) if depth else min(timer.repeat(10, 5000)) / 5000 * 1e9
        )

    added = []
    for depth in (5, 50):
        plain = at_depth(depth)
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
        added.append(at_depth(depth) - plain)
        torch.cuda.memory._record_memory_history(None)
    return added


def receive_weights(allocator, connection):
    start_with(allocator)
    while weights := connection.recv():
        total = sum(each[-1].float() for each in weights).item()
        del weights
        connection.send(total)


def time_sending(allocator):
    """Milliseconds to send a model's 147 tensors to another process: first, and warm."""
    context = torch.multiprocessing.get_context("fork")
    connection, other_end = context.Pipe()
    receiver = context.Process(target=receive_weights, args=(allocator, other_end))
    receiver.start()
    start_with(allocator)
    layer = [size << 20 for size in (8, 2, 2, 8, 32, 32, 32)] + [4096, 4096]
    sizes = [125 << 20, 125 << 20, 4096, *layer * 16]
    weights = [torch.ones(size, dtype=torch.uint8, device=0) for size in sizes]
    times = []
    for sent in [[torch.ones(1, dtype=torch.uint8, device=0)]] + [weights] * 8:
        start = time.perf_counter()
        connection.send(sent)
        assert connection.recv() == len(sent)
        times.append((time.perf_counter() - start) * 1e3)
    connection.send(None)
    receiver.join()
    return times[1], min(times[2:])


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
