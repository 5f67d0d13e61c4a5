"""Writes millpond/_layer_classes.py: a class for each layer in the library's registry.

The result is ordinary typed source, so help(), editors and type checkers all read it.
A subclass of `Layer` with the same `_name` becomes the base, and gives the members.

Usage: write_layer_classes.py FOLDER_OF_THE_BUILT_PACKAGE
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

MODULES_WITH_MEMBERS = ["_pools", "_steering", "_watching"]

TYPES = {
    "": "bool",
    "N": "int",
    "SIZE": "Size",
    "SIZE|N%": "Size",
    "TEXT": "str | os.PathLike[str]",
    "STACK": "str",
}

HEADER = f'''"""Written from the layer registry when the package is built."""

import os
from typing import Literal

from . import _layers, {", ".join(MODULES_WITH_MEMBERS)}
from ._core import Resource
from ._layers import Size
'''


def class_name(layer: Any) -> str:
    suffix = "Adaptor" if layer.role.name == "ADAPTOR" else "Resource"
    return str(layer.name.title().replace("_", "") + suffix)


def sentence(text: str) -> str:
    """Escaped, for a docstring."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    if escaped.partition(" ")[0].islower():
        escaped = escaped[0].upper() + escaped[1:]
    return escaped.removesuffix(".") + "."


def parameter(option: Any) -> str:
    kind = TYPES.get(option.value) or f"Literal{option.value.split('|')}"
    return f"{option.name}: {kind}{'' if option.required else ' | None = None'}"


def constructor(layer: Any) -> list[str]:
    named = [parameter(option) for option in layer.options]
    passed = [f"{option.name}={option.name}" for option in layer.options]
    helps = [f"{option.name}: {sentence(option.help)}" for option in layer.options]
    if layer.role.name == "UPSTREAM":
        leading = []
        named.append("device: int | None = None")
        passed.append("device=device")
        helps.append("device: The one that it is for (the current one).")
    elif layer.role.name == "POOL":
        leading = ["upstream: Resource | None = None"]
        passed.insert(0, "upstream")
        helps.insert(0, "upstream: What it divides (as in a stack description).")
    else:
        leading = ["upstream: Resource"]
        passed.insert(0, "upstream")
        # As in a description, the first value needs no name.
        if layer.options and layer.options[0].value:
            leading.append(named.pop(0))
    parameters = ["self", *leading, *(["*", *named] if named else [])]
    docstring = ['"""', "Args:", *indented(helps), '"""'] if helps else []
    body = [*docstring, f"self._build({', '.join(passed)})"]
    return [f"def __init__({', '.join(parameters)}) -> None:", *indented(body)]


def indented(lines: list[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]


def class_source(layer: Any, base: type) -> str:
    body = [f'"""{sentence(layer.summary)}"""', "", f'_name = "{layer.name}"']
    # A constructor that takes resources, which text cannot name, is written by hand.
    if "__init__" not in vars(base):
        body += ["", *constructor(layer)]
    module = base.__module__.removeprefix("millpond.")
    heading = f"class {class_name(layer)}({module}.{base.__name__}):"
    return "\n".join([heading, *indented(body), ""])


def main(folder: str) -> None:
    # The real __init__.py imports the file that is yet to be written.
    sys.modules["millpond"] = package = ModuleType("millpond")
    package.__path__ = [folder]
    for name in MODULES_WITH_MEMBERS:
        import_module(f"millpond.{name}")
    plain = import_module("millpond._layers").Layer
    bases = {base._name: base for base in plain.__subclasses__()}

    layers = import_module("millpond._core").list_layers()
    parts = [HEADER]
    parts += [class_source(layer, bases.get(layer.name, plain)) for layer in layers]
    Path(folder, "_layer_classes.py").write_text("\n\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
