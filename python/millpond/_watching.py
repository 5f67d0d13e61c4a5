"""The adaptors that count, record and check."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from . import _core
from ._core import LeakReport, Resource, Statistics
from ._layers import Layer, Size


class StatisticsScope:
    """Counts from zero what all threads do in a `with` block."""

    def __init__(self, adaptor: Resource) -> None:
        self._adaptor = adaptor
        self._id = _core.open_statistics(adaptor)
        self._final: Statistics | None = None

    def statistics(self) -> Statistics:
        """The counts so far, or at the end of the block."""
        return self._final or _core.statistics(self._adaptor, self._id)

    def _close(self) -> None:
        self._final = self.statistics()
        _core.close_statistics(self._adaptor, self._id)


class StatisticsAdaptor(Layer):
    """Counts the current, peak and total bytes and blocks."""

    _name = "statistics"

    def __init__(self, upstream: Resource) -> None:
        self._build(upstream)

    def statistics(self) -> Statistics:
        return _core.statistics(self, _core.WHOLE_LIFE)

    @contextmanager
    def scope(self) -> Iterator[StatisticsScope]:
        """Scopes may nest and overlap."""
        scope = StatisticsScope(self)
        try:
            yield scope
        finally:
            scope._close()


class LoggingAdaptor(Layer):
    """Writes each call to a CSV log, whose name may hold {device}, {pid} and {rank}."""

    _name = "logging"

    def __init__(
        self,
        upstream: Resource,
        file: str | os.PathLike[str] | None = None,
        *,
        auto_flush: bool = False,
        stacks: bool = False,
    ) -> None:
        name = None if file is None else os.fspath(file)
        self._build(upstream, file=name, auto_flush=auto_flush, stacks=stacks)

    @property
    def file(self) -> Path:
        return Path(_core.log_file(self))

    def flush(self) -> None:
        _core.flush_log(self)

    def stop(self) -> None:
        """Flushes, and leaves all later calls out of the log."""
        _core.stop_log(self)


class FlightRecorderAdaptor(Layer):
    """Keeps the live blocks and the latest calls, with their call stacks.

    It writes them as a log when a request fails, on the signal, and on `save`.
    """

    _name = "flight_recorder"

    def __init__(
        self,
        upstream: Resource,
        file: str | os.PathLike[str] | None = None,
        *,
        calls: int | None = None,
        signal: Literal["usr1", "usr2", "none"] = "usr2",
    ) -> None:
        name = None if file is None else os.fspath(file)
        self._build(upstream, file=name, calls=calls, signal=signal)

    def save(self) -> Path:
        """Writes a log now. An earlier run.csv is kept as run.1.csv."""
        return Path(_core.save_flight_log(self))


class TrackingAdaptor(Layer):
    """Keeps each block that has not been freed, and reports those left at the end."""

    _name = "tracking"

    def __init__(
        self, upstream: Resource, *, stacks: bool = False, quiet: bool = False
    ) -> None:
        self._build(upstream, stacks=stacks, quiet=quiet)

    def outstanding_bytes(self) -> int:
        return _core.outstanding_bytes(self)

    def leaks(self) -> LeakReport:
        return _core.leaks(self)


class GuardAdaptor(Layer):
    """Reports overruns, writes after a free, and bad frees."""

    _name = "guard"

    def __init__(self, upstream: Resource, *, quarantine: Size | None = None) -> None:
        self._build(upstream, quarantine=quarantine)

    def check(self) -> int:
        """Looks at every block now, and returns how many faults it reported."""
        return _core.check_guard(self)
