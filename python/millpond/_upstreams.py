"""The upstream that no stack description can name."""

from collections.abc import Callable

from . import _core
from ._core import Resource, Stream
from ._layers import Layer


class CallbackResource(Layer):
    """Device memory from two functions, which any thread may call.

    `allocate(size, stream, alignment)` returns an address, or 0 if there is no room.
    `deallocate(ptr, size, stream, alignment)` frees it. The stream lasts for the call.
    """

    _name = "callback"

    def __init__(
        self,
        allocate: Callable[[int, Stream, int], int],
        deallocate: Callable[[int, int, Stream, int], None],
        *,
        device: int = -1,
    ) -> None:
        Resource.__init__(self, _core.make_callback(allocate, deallocate, device))
