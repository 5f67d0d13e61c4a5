from functools import partial
from typing import Any

from . import _core


def follow_backward(variable: Any) -> None:
    """Gives what autograd's threads allocate the stack, label and tag of `backward`.

    `variable` is `torch.autograd.Variable`, whose engine runs every backward pass. An
    engine has no state of its own, but only a subclass's methods can be replaced.
    """
    engine = variable._execution_engine
    if isinstance(engine.run_backward, partial):
        return
    followed = type(type(engine).__name__, (type(engine),), {})()
    followed.run_backward = partial(_core.call_as_waiter, engine.run_backward)
    variable._execution_engine = followed
