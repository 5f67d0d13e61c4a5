"""Python runs this at start-up under `millpond run`.

When the program imports a GPU framework, this imports millpond, which puts Python's
frames in call stacks. Under --resource it also installs that framework's plug-in.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow every process down
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# The other plug-ins start CUDA, which a program may not expect of an import.
PLUGINS = {
    "torch": "millpond.torch",
    "cupy": "millpond.cupy",
    "numba.cuda": "millpond.numba",
}
FRAMEWORKS = {*PLUGINS, "cuda.bindings", "jax", "pycuda", "rmm", "tensorflow", "warp"}


def after_import(framework: str) -> None:
    plugin = PLUGINS.get(framework) if os.environ.get("MILLPOND_RUN_SERVE") else None
    try:
        __import__("millpond")
        # A program that is importing the plug-in installs it itself.
        if plugin is not None and plugin not in sys.modules:
            __import__(plugin, fromlist=["install"]).install()
    except Exception as error:  # noqa: BLE001 (it may not fit the framework's release)
        lost = "Python's lines are missing"
        if "millpond" in sys.modules:
            lost = f"{framework} keeps its own allocator"
        note(f"{lost}: {error} (in {sys.executable})")


def note(text: str) -> None:
    folder = os.environ.get("MILLPOND_RUN_FOLDER", "")
    if os.path.isdir(folder):
        with open(os.path.join(folder, "notes"), "ab") as notes:
            notes.write(os.fsencode(" ".join(text.split())) + b"\n")


class Loader:
    """Stands for a framework's own loader until the module runs."""

    def __init__(self, own: Any) -> None:
        self.own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self.own
        self.own.exec_module(module)
        after_import(name)


class Finder:
    """Asks the other finders, and wraps the loader that they choose."""

    def __init__(self) -> None:
        self.asking: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in FRAMEWORKS or name in self.asking:
            return None
        from importlib.util import find_spec

        self.asking.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self.asking.remove(name)
        if spec is None or spec.loader is None:
            return None
        spec.loader = Loader(spec.loader)
        return spec  # type: ignore[no-any-return]


def give_way() -> None:
    """Leaves the search path as it would have been, and runs the file that this hides."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


sys.meta_path.insert(0, Finder())
give_way()
