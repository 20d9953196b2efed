"""What the functions and classes of PyTorch do to a gradient, for the interpreter."""

from collections.abc import Callable

from tapewright.interpret.classes import Class
from tapewright.interpret.core import Machine

TRAINING_CALLS: tuple[str, ...] = ()


def may_define_one(text: str) -> bool:
    return False


def trial_of(m: Machine, cls: Class) -> Callable[[], None] | None:
    return None
