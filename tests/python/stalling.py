"""Holds up any library's stream, so that a block that is reused too soon shows."""

import functools

import pytest


@functools.cache
def _kernel():
    return pytest.importorskip("cupy").RawKernel(
        """extern "C" __global__ void stall() {
          for (long long start = clock64(); clock64() - start < 100000000;) {}
        }""",
        "stall",
    )


def stall(stream):
    """Loading a kernel waits for the device, so call this once before a test relies on it."""
    with pytest.importorskip("cupy").cuda.Stream.from_external(stream):
        _kernel()((1,), (1,), ())
