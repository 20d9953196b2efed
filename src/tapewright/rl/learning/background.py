"""Runs TensorFlow's work beside the caller, through its own asynchronous executor.

A Python thread would have to win the interpreter's lock between one call and the next, and leave the cores
idle meanwhile. The executor starts the next call the moment that the last one ends.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import tensorflow as tf

T = TypeVar("T")


def enqueue(call: Callable[[], T]) -> T:
    """Queue the operations that `call` asks for, after all earlier ones. Reading a result waits for it."""
    return _asynchronous_thread().submit(call).result()


def drain() -> None:
    """Let the queue run empty and forget its failures, each of which would fail all that is queued later."""
    tf.experimental.async_clear_error()


@cache
def _asynchronous_thread() -> ThreadPoolExecutor:
    # It never ends: TensorFlow keeps the mode by thread id, so a later thread with that id would inherit it.
    return ThreadPoolExecutor(1, "tapewright", tf.config.experimental.set_synchronous_execution, (False,))
