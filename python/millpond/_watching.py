"""The members of the adaptors that count, record and check."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import _core
from ._core import LeakReport, Resource, Statistics
from ._layers import Layer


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


class StatisticsMembers(Layer):
    _name = "statistics"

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


class LoggingMembers(Layer):
    _name = "logging"

    @property
    def file(self) -> Path:
        return Path(_core.log_file(self))

    def flush(self) -> None:
        _core.flush_log(self)

    def stop(self) -> None:
        """Flushes, and leaves all later calls out of the log."""
        _core.stop_log(self)


class FlightRecorderMembers(Layer):
    _name = "flight_recorder"

    def save(self) -> Path:
        """Writes a log now. An earlier run.csv is kept as run.1.csv."""
        return Path(_core.save_flight_log(self))


class TrackingMembers(Layer):
    _name = "tracking"

    def outstanding_bytes(self) -> int:
        return _core.outstanding_bytes(self)

    def leaks(self) -> LeakReport:
        return _core.leaks(self)


class GuardMembers(Layer):
    _name = "guard"

    def check(self) -> int:
        """Looks at every block now, and returns how many faults it reported."""
        return _core.check_guard(self)
