"""One folder for each framework. Importing this package imports none of them."""

import sys
from importlib.util import find_spec

from tapewright.errors import UsageError
from tapewright.frameworks.protocol import Framework
from tapewright.frameworks.tensorflow.framework import TensorFlow
from tapewright.frameworks.torch.framework import PyTorch

__all__ = [
    "FRAMEWORKS",
    "Framework",
    "framework_named",
    "imported",
    "in_use",
    "installed",
    "owner_of",
    "require_one",
]

FRAMEWORKS: list[Framework] = [TensorFlow(), PyTorch()]


def framework_named(module: str) -> Framework:
    """By any of its top-level packages."""
    return next(framework for framework in FRAMEWORKS if module in framework.modules)


def imported() -> list[Framework]:
    """Going by the main package: another, such as Keras, may run on a different framework."""
    return [each for each in FRAMEWORKS if sys.modules.get(each.modules[0])]


def in_use() -> Framework:
    """The one that this process has imported, or else the first."""
    return (imported() or FRAMEWORKS)[0]


def owner_of(value: object) -> Framework:
    """Of a tensor or a variable. What belongs to none is left to the one in use, which will say so."""
    return next((each for each in imported() if each.owns(value)), in_use())


def installed() -> list[Framework]:
    return [each for each in FRAMEWORKS if each in imported() or find_spec(each.modules[0])]


def require_one() -> None:
    """Say in one line what to install, unless there is a framework to train with."""
    if not installed():
        names = sorted(each.modules[0] for each in FRAMEWORKS)
        commands = " or ".join(f"pip install 'tapewright[{name}]'" for name in names)
        raise UsageError(f"this needs {' or '.join(names)}; install one with: {commands}")
