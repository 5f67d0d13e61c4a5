"""Checks that see what any thread allocates from any resource, on any device."""

import gc
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from . import _core
from ._core import CheckFailed

__all__ = ["CheckFailed", "Peak", "leak_check", "leak_exemption", "peak_check"]


@contextmanager
def _verified(check: _core.LeakScope | _core.PeakScope) -> Iterator[None]:
    with closing(check):
        try:
            yield
        except BaseException:
            # The traceback keeps every local alive, and the first error matters more.
            with suppress(CheckFailed):
                check.verify()
            raise
        check.verify()


@contextmanager
def leak_check() -> Iterator[None]:
    """Raises `CheckFailed` if a block allocated within is not freed by the end.

    The message names the Python lines that allocated. A bad free, or what a guard
    finds, also fails it.
    """
    check = _core.LeakScope()
    with _verified(check):
        yield
        if check.leaks():
            # CuPy's cache of FFT plans holds their workspaces.
            if cupy := sys.modules.get("cupy"):
                cupy.fft.config.get_plan_cache().clear()
            gc.collect()


class Peak:
    """The most bytes that were live at once. It is set when the block ends."""

    bytes = 0


@contextmanager
def peak_check(limit: int = sys.maxsize) -> Iterator[Peak]:
    """Raises `CheckFailed` if the blocks allocated within pass `limit` at any moment."""
    check = _core.PeakScope(limit)
    peak = Peak()
    with _verified(check):
        yield peak
        peak.bytes = check.peak()


@contextmanager
def leak_exemption() -> Iterator[None]:
    """What this thread allocates within is meant to stay, as a cache is."""
    with closing(_core.ExemptionScope()):
        yield
