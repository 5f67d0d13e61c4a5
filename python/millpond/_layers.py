"""What the resource classes share. Each spells its layer as a stack description."""

import os
from typing import ClassVar, TypeVar

from . import _core
from ._core import Resource

Size = int | str
"""Bytes, or text such as "1.5GiB". Where a description takes one, also "50%"."""


class Layer(Resource):
    _name: ClassVar[str]

    def _build(
        self,
        upstream: Resource | None = None,
        device: int | None = None,
        **options: object,
    ) -> None:
        given = ", ".join(
            f"{name}={_core.quote(_text_of(value))}"
            for name, value in options.items()
            if value is not None
        )
        text = f"{self._name}({given})" if given else self._name
        Resource.__init__(self, _core.make_resource(text, upstream, device=device))


def _text_of(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


L = TypeVar("L", bound=Layer)


def view_as(kind: type[L], resource: Resource) -> L:
    layer = kind.__new__(kind)
    Resource.__init__(layer, resource)
    return layer


def find_layer(stack: Resource, kind: type[L]) -> L | None:
    """The outermost layer of a class in a stack, such as one made from text."""
    if stack.name.partition("(")[0] == kind._name:
        return view_as(kind, stack)
    for upstream in stack.upstreams:
        if (found := find_layer(upstream, kind)) is not None:
            return found
    return None
