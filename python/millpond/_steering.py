"""The members of the adaptors that change what becomes of a request."""

from collections.abc import Callable

from . import _core
from ._core import Resource
from ._layers import L, Layer, view_as


class LimitingMembers(Layer):
    _name = "limiting"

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

    def reserve(self: L, size: int) -> L:
        """Holds part of the budget for a task, for as long as the result lives."""
        return view_as(type(self), _core.reserve(self, size))


class FallbackMembers(Layer):
    _name = "fallback"

    def __init__(self, upstream: Resource, to: Resource) -> None:
        Resource.__init__(self, _core.make_fallback(upstream, to))


class FailureCallbackAdaptor(Layer):
    """Calls `retry(size)` when its upstream is full, and tries again on True."""

    _name = "failure_callback"

    def __init__(self, upstream: Resource, retry: Callable[[int], bool]) -> None:
        adaptor = _core.make_failure_callback(upstream, lambda size: bool(retry(size)))
        Resource.__init__(self, adaptor)
