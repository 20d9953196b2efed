"""Types and small helpers that every part of `rl` uses."""

import logging
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tapewright.errors import UsageError, unknown_name
from tapewright.source.ownership import is_users

Array: TypeAlias = NDArray[Any]
Tensor: TypeAlias = Any
"""A TensorFlow tensor. TensorFlow ships no type information."""
State: TypeAlias = dict[str, Any]
"""Plain data and arrays, nested: what a checkpoint can hold."""

log = logging.getLogger("tapewright.rl")


class NotFiniteError(UsageError):
    """A NaN or an infinity came from the environment, a network or a loss."""


class EnvError(UsageError):
    """An environment has failed, or the process that steps it has died. The agent is unharmed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    return UsageError(unknown_name(kind, name, sorted(known)))


@contextmanager
def blaming(
    what: str, but: tuple[type[Exception], ...] = (), kind: type[UsageError] = UsageError
) -> Iterator[None]:
    """Turn a failure in the user's code into an error that names their line."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (UsageError, *but)):
            raise
        frames = traceback.extract_tb(error.__traceback__)[2:]
        own = [
            f" at {f.filename}:{f.lineno}" for f in frames if is_users(f.filename) and f.filename[0] != "<"
        ]
        reason = re.sub(r"\x1b\[\d*m", "", str(error))  # Keras puts terminal colours in its messages
        raise kind(f"{what} failed{''.join(own[-1:])}: {type(error).__name__}: {reason}") from error


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """An independent seed. Gymnasium counts up from the one it gets, so seeds 0 and 1 would overlap."""
    return int(np.random.SeedSequence([seed, index, *purpose.encode()]).generate_state(1)[0] >> 2)
