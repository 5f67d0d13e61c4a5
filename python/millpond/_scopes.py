import atexit
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from . import _core
from ._core import ReportKind, Resource


@contextmanager
def label(name: str) -> Iterator[None]:
    """Labels what this thread allocates, in logs and leak reports. Labels nest.

    Within code that `torch.compile` compiles, it does nothing.
    """
    if "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling():
        yield
        return
    with closing(_core.LabelScope(name)):
        yield


@contextmanager
def tag(name: str) -> Iterator[None]:
    """Puts what this thread allocates on pages of their own, for `sleep` and `wake`.

    The innermost tag counts, and "" leaves blocks untagged. Within code that
    `torch.compile` compiles, it breaks the graph.
    """
    with closing(_core.TagScope(name)):
        yield


@contextmanager
def scoped_resource(
    resource: Resource | str, device: int | None = None
) -> Iterator[Resource]:
    """Installs a resource, for every thread, until the end of a `with` block."""
    device = _core.current_device() if device is None else device
    before = _core.set_per_device_resource(device, resource)
    try:
        yield _core.per_device_resource(device)
    finally:
        _core.set_per_device_resource(device, before)


def set_report_handler(handler: Callable[[ReportKind, str], None] | None) -> None:
    """Takes the faults that cannot be raised, such as a bad free. None logs to stderr."""
    atexit.unregister(_core.log_reports)
    if handler is None:
        _core.log_reports()
    else:
        _core.handle_reports(handler)
        # What is found once the interpreter has gone, such as a leak, must still be seen.
        atexit.register(_core.log_reports)
