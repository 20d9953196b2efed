"""One folder for each framework. Importing this package imports none of them."""

import sys

from tapewright.frameworks.protocol import Framework
from tapewright.frameworks.tensorflow.framework import TensorFlow
from tapewright.frameworks.torch.framework import PyTorch

__all__ = ["FRAMEWORKS", "Framework", "framework_named", "in_use"]

FRAMEWORKS: list[Framework] = [TensorFlow(), PyTorch()]


def framework_named(module: str) -> Framework:
    """By any of its top-level packages."""
    return next(framework for framework in FRAMEWORKS if module in framework.modules)


def in_use() -> Framework:
    """The one that this process has imported, or else the first."""
    return next(
        (each for each in FRAMEWORKS if not sys.modules.keys().isdisjoint(each.modules)), FRAMEWORKS[0]
    )
