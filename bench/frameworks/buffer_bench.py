"""Times making and dropping a device buffer from Python, beside CuPy and RMM."""

import timeit
from functools import partial
from importlib.util import find_spec

import cupy
from harness import print_table

import millpond

SIZES = {"1 KiB": 1 << 10, "256 MiB": 1 << 28}


def buffer_makers():
    """Each is the one in force until the next is asked for."""
    yield "millpond", millpond.DeviceBuffer
    yield "CuPy", cupy.cuda.alloc
    if find_spec("rmm"):
        import rmm

        on_a_stream = partial(rmm.DeviceBuffer, stream=rmm.pylibrmm.stream.Stream())
        own_pool = partial(rmm.reinitialize, True, initial_pool_size=1 << 30)
        for name, install in ("its pool", own_pool), ("millpond", millpond.rmm.install):
            install()
            yield f"RMM on {name}, default stream", rmm.DeviceBuffer
            yield f"RMM on {name}, another stream", on_a_stream


def nanoseconds(make, size):
    calls = 5000
    timer = timeit.Timer("make(size=size)", globals={"make": make, "size": size})
    return min(timer.repeat(repeat=10, number=calls)) / calls * 1e9


def main():
    rows = [
        [name, *(f"{nanoseconds(make, size):.0f}" for size in SIZES.values())]
        for name, make in buffer_makers()
    ]
    print_table("A buffer, made and dropped: nanoseconds", list(SIZES), rows)


if __name__ == "__main__":
    main()
