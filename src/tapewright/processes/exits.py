"""Conclude before the process ends, also where Python runs no more code: on a signal, `_exit`, `exec`."""

from __future__ import annotations

import _thread
import operator
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

from tapewright.processes.wrapping import wrap

_FATAL = ("SIGTERM", "SIGHUP", "SIGINT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGALRM")
_HANDLER_SECONDS = 0.5
"""Python runs a handler only between instructions. After this long, the main thread is taken to be in C."""
_MOST_SECONDS = 20.0
"""A signal ends the process after this long, concluded or not."""
_exit = os._exit


class Exits:
    def __init__(self, conclude: Callable[[int], int]) -> None:
        """`conclude` is given the program's exit status, and returns that of the process."""
        self._status: int | None = None
        self._wakeup = -1
        """The pipe on which Python tells the watcher of each signal, unless an event loop has taken over."""
        self._untouched: set[int] = set()
        """The signals that the program has never handled or ignored."""
        self._signals: list[int] = []
        self._mask = threading.local()
        self._begin(conclude)

    def conclude(self, status: int) -> int:
        """Only the first call does the work."""
        with self._lock:
            if self._status is None:
                self._status, self._is_concluding = status, True
                try:
                    self._status = self._conclude(status)
                finally:
                    self._is_concluding = False
            return self._status

    def leave(self, status: int) -> NoReturn:
        self._lock.acquire()  # for good, so that no other thread ends the process in another way
        _exit(self._conclude_or_say_why(status))

    def watch_calls(self) -> None:
        def exiting(original: Callable[..., NoReturn], status: int) -> NoReturn:
            self.leave(operator.index(status))

        def replacing(original: Callable[..., NoReturn], path: Any, *args: Any, **kwargs: Any) -> NoReturn:
            if isinstance(path, int) or os.access(path, os.X_OK):  # `execvp` tries each folder of PATH
                self.conclude(0)
            original(path, *args, **kwargs)

        wrap(os, "_exit", exiting)
        wrap(os, "execv", replacing)
        wrap(os, "execve", replacing)

    def watch_signals(self) -> None:
        """Stand in for the default action alone. The program sees `SIG_DFL`, and may set its own handlers."""

        def setting(original: Callable[..., Any], signalnum: int, handler: Any) -> Any:
            if signalnum in self._signals and handler == signal.SIG_DFL:
                return as_seen(original(signalnum, ours))
            self._untouched.discard(signalnum)
            return as_seen(original(signalnum, handler))

        def waking(original: Callable[..., int], fd: int, **options: Any) -> int:
            earlier = original(self._wakeup if fd == -1 else fd, **options)
            return -1 if earlier == self._wakeup else earlier

        def as_seen(handler: object) -> object:
            return signal.SIG_DFL if handler is ours else handler

        if self._signals or threading.current_thread() is not threading.main_thread():
            return
        ours = self._handle
        self._signals = [getattr(signal, name) for name in _FATAL]
        self._untouched = {each for each in self._signals if signal.getsignal(each) == signal.SIG_DFL}
        for number in self._untouched:
            signal.signal(number, ours)
        wrap(signal, "signal", setting)
        wrap(signal, "getsignal", lambda original, signalnum: as_seen(original(signalnum)))
        self._start_watcher()
        wrap(signal, "set_wakeup_fd", waking)

    # A signal that reached a fork before it was set up would be lost, and would wake the parent's watcher.

    def before_fork(self) -> None:
        self._mask.earlier = signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)

    def after_fork(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask.earlier)

    def begin_in_fork(self, conclude: Callable[[int], int]) -> None:
        self._begin(conclude)
        if self._signals:
            self._start_watcher()

    def _begin(self, conclude: Callable[[int], int]) -> None:
        self._conclude, self._lock, self._is_concluding = conclude, threading.RLock(), False
        self._status = None

    def _start_watcher(self) -> None:
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        programs = signal.set_wakeup_fd(writing)
        self._wakeup = writing
        if programs != -1:
            signal.set_wakeup_fd(programs)
        _thread.start_new_thread(self._watch, (reading,))  # not among the threads that a program sees

    def _watch(self, pipe: int) -> None:
        with suppress(OSError):  # a fork may close every file, as pexpect's does
            while received := os.read(pipe, 1):
                if (number := received[0]) in self._untouched:
                    time.sleep(_HANDLER_SECONDS)
                    _thread.start_new_thread(self._end_by, (number,))
                    time.sleep(_MOST_SECONDS)
                    _die_by(number)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if not self._is_concluding:  # `timeout` signals twice
            self._end_by(number)

    def _end_by(self, number: int) -> None:
        self._lock.acquire()
        self._conclude_or_say_why(128 + number)
        _die_by(number)

    def _conclude_or_say_why(self, status: int) -> int:
        """Nothing may be raised into a program that should be gone."""
        try:
            return self.conclude(status)
        except BaseException as error:
            with suppress(Exception):
                sys.__excepthook__(type(error), error, error.__traceback__)
            return status or 2


def flush(files: Iterable[Any]) -> None:
    """As Python would while it shuts down."""
    for file in files:
        with suppress(Exception):
            file.flush()


def _die_by(number: int) -> NoReturn:
    import ctypes

    ctypes.pythonapi.PyOS_setsig(number, None)  # the default action; `signal.signal` needs the main thread
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    _exit(128 + number)  # a container's first process cannot kill itself
