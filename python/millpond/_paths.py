"""Where the package keeps what C++ code needs to share its resources."""

from pathlib import Path

from . import _core

PACKAGE = Path(__file__).parent


def include_dir() -> Path:
    """The folder to put on a compiler's include path."""
    return (PACKAGE / "include").resolve()


def library_path() -> Path:
    """The libmillpond that this process has loaded. Link to it to share its resources."""
    return Path(_core.loaded_library()).resolve()
