"""Times making and dropping a device buffer from Python, beside CuPy and RMM."""

import timeit
from importlib.util import find_spec

import cupy
from harness import print_table

import millpond

SIZES = {"1 KiB": 1 << 10, "256 MiB": 1 << 28}


def buffer_makers():
    makers = {"millpond": millpond.DeviceBuffer, "CuPy": cupy.cuda.alloc}
    if find_spec("rmm"):
        import rmm

        pool = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), 1 << 30)
        rmm.mr.set_current_device_resource(pool)
        makers["RMM pool"] = rmm.DeviceBuffer
    return makers


def nanoseconds(make, size):
    calls = 5000
    timer = timeit.Timer("make(size=size)", globals={"make": make, "size": size})
    return min(timer.repeat(repeat=10, number=calls)) / calls * 1e9


def main():
    makers = buffer_makers()
    rows = [
        [name, *(f"{nanoseconds(make, size):.0f}" for make in makers.values())]
        for name, size in SIZES.items()
    ]
    print_table("A buffer, made and dropped: nanoseconds", list(makers), rows)


if __name__ == "__main__":
    main()
