"""PyTorch, CuPy and Numba on one pool. It needs all three, and a GPU."""

import cupy
import numba.cuda
import numpy
import torch

import millpond

millpond.torch.install()  # before the first use of CUDA
millpond.cupy.install()
millpond.numba.install()

MiB = 1 << 20
arrays = [
    torch.zeros(MiB, dtype=torch.uint8, device="cuda"),
    cupy.zeros(MiB, "u1"),
    numba.cuda.device_array(MiB, "u1"),
]
assert millpond.current_device_resource().usage().live == 3 * MiB

stream = millpond.Stream(non_blocking=True)
buffer = millpond.DeviceBuffer.from_host(numpy.arange(1000.0), stream)
values = cupy.asarray(buffer).view("f8")  # no copy

assert values.data.ptr == buffer.ptr
assert values.get()[-1] == 999
