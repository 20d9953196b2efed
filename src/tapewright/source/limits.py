"""Settings of Python's own that suit work on syntax trees."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RECURSION_LIMIT = 4000


@contextmanager
def room_to_work() -> Iterator[None]:
    """A deep stack to follow calls on, and few collections: syntax trees are many objects and no cycles."""
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)
