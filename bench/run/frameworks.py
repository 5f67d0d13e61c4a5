"""Usage: frameworks.py torch|cupy|jax|numba|triton [leak]

Prints a checksum of its result, the most memory that its allocator took from the
driver, and the seconds that its work took. It knows nothing of millpond.
"""

import sys
import time
import zlib
from collections.abc import Callable
from typing import Any

Job = Callable[[], tuple[Any, int]]
LEAKS = len(sys.argv) > 2


def with_torch() -> Job:
    import torch

    torch.manual_seed(0)
    layers = [torch.nn.Linear(4096, 4096, device="cuda") for _ in range(6)]
    model = torch.nn.Sequential(*layers)

    def train() -> tuple[Any, int]:
        for step in range(30):
            model.zero_grad()
            inputs = torch.randn(1024 + 128 * step, 4096, device="cuda")
            model(inputs).square().mean().backward()
        if LEAKS:
            register = torch.cuda.cudart().cudaHostRegister
            register(kept.data_ptr(), 4096, 0)  # planted: torch
        return layers[0].weight.grad.cpu().numpy(), torch.cuda.max_memory_reserved()

    kept = torch.zeros(1024)
    return train


def with_cupy() -> Job:
    import cupy

    def analyse() -> tuple[Any, int]:
        total = cupy.zeros(64, dtype=cupy.float32)
        for step in range(1, 200):
            values = cupy.sin(cupy.arange(step * 200_000, dtype=cupy.float32))
            total += cupy.sort(values)[:: step * 1000][:64]
        if LEAKS:
            cupy.cuda.runtime.malloc(1 << 20)  # planted: cupy
        return total.get(), cupy.get_default_memory_pool().total_bytes()

    return analyse


def with_jax() -> Job:
    import ctypes

    import jax

    values = jax.numpy.ones((4096, 4096)) / 4096

    def iterate() -> tuple[Any, int]:
        result = values
        for _ in range(3000):
            result = jax.numpy.sin(result) + values
        if LEAKS:
            block, size = ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 20)
            ctypes.CDLL("libcudart.so.13").cudaMalloc(block, size)  # planted: jax
        taken = jax.devices()[0].memory_stats()["peak_pool_bytes"]
        return jax.device_get(result[0]), taken

    return iterate


def with_numba() -> Job:
    import numpy
    from cuda.bindings import driver
    from numba import cuda

    vars(numpy).setdefault(
        "row_stack", numpy.vstack
    )  # Numba needs it, and 2.5 lacks it

    @cuda.jit  # type: ignore[untyped-decorator]
    def fill(values: Any, step: int) -> None:
        values[cuda.grid(1)] = cuda.grid(1) * step

    cuda.current_context()

    def compute() -> tuple[Any, int]:
        arrays = [cuda.device_array(1 << 20) for _ in range(500)]
        for step, values in enumerate(arrays * 10):
            fill[4096, 256](values, step)
        if LEAKS:
            driver.cuMemAlloc(1 << 20)  # planted: numba
        return arrays[-1].copy_to_host(), sum(values.nbytes for values in arrays)

    return compute


def with_triton() -> Job:
    import torch
    import triton
    import triton.language as tl
    from cuda.bindings import runtime

    globals()["tl"] = tl  # where Triton's compiler looks for it

    @triton.jit  # type: ignore[untyped-decorator]
    def square(source, target):  # type: ignore[no-untyped-def]
        at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(target + at, tl.load(source + at) * tl.load(source + at))

    values = torch.linspace(0, 1, 1 << 26, device="cuda")

    def compute() -> tuple[Any, int]:
        for step in range(1, 3000):
            result = torch.empty(step << 14, device="cuda")
            square[(step << 4,)](values, result)
        if LEAKS:
            runtime.cudaMalloc(1 << 20)  # planted: triton
        return result[::4096].cpu().numpy(), torch.cuda.max_memory_reserved()

    return compute


if __name__ == "__main__":
    job = globals()[f"with_{sys.argv[1]}"]()
    start = time.perf_counter()
    result, taken = job()
    print(zlib.crc32(result.tobytes()), taken, time.perf_counter() - start, flush=True)
