"""What divides memory. With no upstream, each takes a stack description's default."""

from collections.abc import Mapping

from . import _core
from ._core import Resource
from ._layers import Layer, Size


class PoolResource(Layer):
    """Keeps freed memory and reuses it in stream order. Grows on demand."""

    _name = "pool"

    def __init__(
        self,
        upstream: Resource | None = None,
        *,
        initial: Size | None = None,
        max: Size | None = None,
        device_fence: bool = True,
    ) -> None:
        self._build(upstream, initial=initial, max=max, device_fence=device_fence)


class ArenaResource(Layer):
    """Divides one region, taken at the start, and never grows."""

    _name = "arena"

    def __init__(
        self, upstream: Resource | None = None, *, size: Size, device_fence: bool = True
    ) -> None:
        self._build(upstream, size=size, device_fence=device_fence)


class FixedSizeResource(Layer):
    """Serves blocks of one size."""

    _name = "fixed_size"

    def __init__(
        self,
        upstream: Resource | None = None,
        *,
        block: Size,
        blocks_per_chunk: int | None = None,
    ) -> None:
        self._build(upstream, block=block, blocks_per_chunk=blocks_per_chunk)


class BinningResource(Layer):
    """Routes by size to powers of two from `min` to `max`, or to one of `bins`.

    `bins` maps the most bytes that a bin serves to its resource.
    """

    _name = "binning"

    def __init__(
        self,
        upstream: Resource,
        *,
        min: int | None = None,
        max: int | None = None,
        bins: Mapping[int, Resource] | None = None,
    ) -> None:
        added = list((bins or {}).items())
        Resource.__init__(self, _core.make_binning(upstream, min, max, added))


class ScratchResource(Layer):
    """Bumps a pointer for the first stream that uses it. Others go upstream."""

    _name = "scratch"

    def __init__(
        self, upstream: Resource | None = None, *, chunk: Size | None = None
    ) -> None:
        self._build(upstream, chunk=chunk)
