"""Settings of Python's own that suit work on syntax trees and graphs."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RECURSION_LIMIT = 4000


@contextmanager
def room_to_work() -> Iterator[None]:
    """A deep stack to follow calls on, and few collections."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        with few_collections():
            yield
    finally:
        sys.setrecursionlimit(limit)


@contextmanager
def for_the_rest_of_the_process() -> Iterator[None]:
    """What is made here is never collected. Going through it, now or at the exit, would be for nothing."""
    with few_collections():
        yield
        gc.freeze()


@contextmanager
def few_collections() -> Iterator[None]:
    """Syntax trees and graphs are many objects, and all of them live until the work is done."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
