"""The adaptors that change what becomes of a request."""

from collections.abc import Callable

from . import _core
from ._core import Resource
from ._layers import Layer, Size, view_as


class LimitingAdaptor(Layer):
    """Refuses a request that would take the live bytes past a limit."""

    _name = "limiting"

    def __init__(self, upstream: Resource, limit: Size) -> None:
        self._build(upstream, limit=limit)

    @property
    def limit(self) -> int:
        return _core.limit(self)

    @limit.setter
    def limit(self, size: int) -> None:
        _core.set_limit(self, size)

    @property
    def used(self) -> int:
        """Live blocks and reservations."""
        return _core.used(self)

    def reserve(self, size: int) -> "LimitingAdaptor":
        """Holds part of the budget for a task, for as long as the result lives."""
        return view_as(LimitingAdaptor, _core.reserve(self, size))


class FallbackAdaptor(Layer):
    """Turns to a second resource when its upstream is full."""

    _name = "fallback"

    def __init__(self, upstream: Resource, to: Resource) -> None:
        Resource.__init__(self, _core.make_fallback(upstream, to))


class FailureCallbackAdaptor(Layer):
    """Calls `retry(size)` when its upstream is full, and tries again on True."""

    _name = "failure_callback"

    def __init__(self, upstream: Resource, retry: Callable[[int], bool]) -> None:
        adaptor = _core.make_failure_callback(upstream, lambda size: bool(retry(size)))
        Resource.__init__(self, adaptor)


class FailingAdaptor(Layer):
    """Fails its nth allocation, to test how a program handles running out."""

    _name = "failing"

    def __init__(self, upstream: Resource, nth: int) -> None:
        self._build(upstream, nth=nth)


class AlignedAdaptor(Layer):
    """Gives every block of `threshold` bytes or more at least an alignment."""

    _name = "aligned"

    def __init__(
        self, upstream: Resource, alignment: Size, *, threshold: Size | None = None
    ) -> None:
        self._build(upstream, alignment=alignment, threshold=threshold)


class PrefetchAdaptor(Layer):
    """Moves each new block of managed or system memory to the device."""

    _name = "prefetch"

    def __init__(
        self,
        upstream: Resource,
        *,
        to_host: bool = False,
        read_mostly: bool = False,
        preferred_location: bool = False,
        accessed_by: bool = False,
    ) -> None:
        self._build(
            upstream,
            to_host=to_host,
            read_mostly=read_mostly,
            preferred_location=preferred_location,
            accessed_by=accessed_by,
        )


class ThreadSafeAdaptor(Layer):
    """Lets one thread at a time into a `CallbackResource`."""

    _name = "thread_safe"

    def __init__(self, upstream: Resource) -> None:
        self._build(upstream)
