"""Seeded programs over several streams, right only under the frameworks' own rule.

An array is dropped while another stream still reads it, mostly with no `record_stream`.
Its own stream joins that one before it allocates again. Usage: FRAMEWORK STACK|native
"""

import hashlib
import random
import sys

import millpond

STREAMS = 4
PROGRAMS = 24
STEPS = 150


class Torch:
    def __init__(self):
        import torch

        self.library = torch
        self.stream = torch.cuda.Stream
        self.default_stream = torch.cuda.default_stream
        self.using = torch.cuda.stream
        self.synchronize = torch.cuda.synchronize

    def full(self, size, value):
        return self.library.full((size,), value, dtype=self.library.int32, device=0)

    def stall(self, cycles):
        self.library.cuda._sleep(cycles)

    def join(self, later, earlier):
        later.wait_stream(earlier)

    def record(self, array, stream):
        array.record_stream(stream)
        return True


class Cupy:
    def __init__(self):
        import cupy

        self.library = cupy
        self.stream = lambda: cupy.cuda.Stream(non_blocking=True)
        self.default_stream = lambda: cupy.cuda.Stream.null
        self.using = lambda stream: stream
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self.spin = cupy.RawKernel(
            """extern "C" __global__ void spin(long long cycles) {
              for (long long start = clock64(); clock64() - start < cycles;) {}
            }""",
            "spin",
        )

    def full(self, size, value):
        return self.library.full(size, value, "i4")

    def stall(self, cycles):
        self.spin((1,), (1,), (cycles,))

    def join(self, later, earlier):
        later.wait_event(earlier.record())

    def record(self, array, stream):
        return False


def run(framework, streams, seed):
    """Returns each result with the value that it should have."""
    choose = random.Random(seed)
    recorded_share = choose.choice([0, 0, 0.5])
    unjoined = [set() for _ in streams]
    live, expected = [], []
    results = framework.full(STEPS * 1024, 0).reshape(STEPS, -1)
    framework.synchronize()
    for step in range(STEPS):
        if len(live) < 3 or (len(live) < 10 and choose.random() < 0.5):
            home = choose.randrange(STREAMS)
            while unjoined[home]:
                framework.join(streams[home], streams[unjoined[home].pop()])
            size = choose.choice([1024, 50_000, 1 << 20, choose.randint(1024, 4 << 20)])
            with framework.using(streams[home]):
                live.append((framework.full(size, step), home, step))
            continue
        array, home, value = live.pop(choose.randrange(len(live)))
        reader = choose.randrange(STREAMS)
        framework.join(streams[reader], streams[home])
        with framework.using(streams[reader]):
            framework.stall(choose.choice([0, 100_000, 1_000_000]))
            results[len(expected)] = array[-1024:]
        expected.append(value)
        is_recorded = choose.random() < recorded_share
        if not (is_recorded and framework.record(array, streams[reader])):
            unjoined[home].add(reader)
        with framework.using(choose.choice(streams)):
            del array
    framework.synchronize()
    return zip(results.tolist(), expected, strict=False)


def main():
    name, stack = sys.argv[1:]
    framework = {"torch": Torch, "cupy": Cupy}[name]()
    if stack != "native":
        getattr(millpond, name).install()
        millpond.set_current_device_resource(stack)
    streams = [framework.default_stream()]
    streams += [framework.stream() for _ in range(STREAMS - 1)]
    digest, wrong = hashlib.sha256(), 0
    for seed in range(PROGRAMS):
        for result, value in run(framework, streams, seed):
            digest.update(repr(result).encode())
            wrong += set(result) != {value}
    print("wrong:", wrong, digest.hexdigest())


if __name__ == "__main__":
    main()
