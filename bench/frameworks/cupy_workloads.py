"""CuPy programs. Each is deterministic, and returns its results as NumPy arrays."""

import math
import random

import cupy


def pattern(*shape):
    """Values from -0.5 to 0.5, with no generator state to keep or allocate."""
    count = math.prod(shape)
    return (cupy.sin(cupy.arange(count, dtype="f4")) * 0.5).reshape(shape)


def training():
    """A perceptron, on batches whose size changes with each step."""
    sizes = random.Random(0)
    weights = [pattern(1024, 1024) / 32 for _ in range(4)]
    for _ in range(60):
        values = [pattern(sizes.randrange(2_000, 32_000), 1024)]
        for matrix in weights:
            values.append(cupy.tanh(values[-1] @ matrix))
        gradient = (values[-1] - values[0]) / len(values[0])
        for matrix in reversed(weights):
            gradient = gradient * (1 - values.pop() ** 2)
            step = values[-1].T @ gradient
            gradient = gradient @ matrix.T
            matrix -= 0.01 * step
    return [matrix.get() for matrix in weights]


def generation():
    """Attention over caches that grow by one token with each step."""
    mixer = pattern(512, 512) / 16
    caches = [pattern(64, 256, 512) for _ in range(4)]
    token = pattern(64, 1, 512)
    for _ in range(250):
        for layer, cache in enumerate(caches):
            cache = caches[layer] = cupy.concatenate([cache, token], axis=1)
            scores = cupy.exp(token @ cache.transpose(0, 2, 1) / 512)
            token = cupy.tanh(scores / scores.sum(2, keepdims=True) @ cache @ mixer)
    return [token.get()]


def several_streams():
    """Jobs of varying size go round eight streams, two at a time."""
    sizes = random.Random(0)
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(8)]
    running, results = [], []
    for job in range(120):
        with streams[job % len(streams)] as stream:
            table = pattern(sizes.randrange(10_000, 60_000), 1024)
            table = table - table.mean(axis=1, keepdims=True)
            running.append((stream, (table * cupy.exp(table)).sum(axis=1)))
            del table
        if len(running) == 2:
            stream, sums = running.pop(0)
            results.append(sums.get(stream))
    return results + [sums.get(stream) for stream, sums in running]


WORKLOADS = {
    "training": training,
    "generation": generation,
    "several streams": several_streams,
}
