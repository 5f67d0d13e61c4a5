"""What the pools' classes have that the layer registry cannot say."""

from collections.abc import Mapping

from . import _core
from ._core import Resource
from ._layers import Layer


class BinningMembers(Layer):
    _name = "binning"

    def __init__(
        self,
        upstream: Resource,
        *,
        min: int | None = None,
        max: int | None = None,
        bins: Mapping[int, Resource] | None = None,
    ) -> None:
        """Has a bin for each power of two from `min` to `max`, and those in `bins`.

        `bins` maps the most bytes that a bin serves to its resource.
        """
        added = list((bins or {}).items())
        Resource.__init__(self, _core.make_binning(upstream, min, max, added))
