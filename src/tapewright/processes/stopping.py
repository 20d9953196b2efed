"""End the whole program quietly at `--max-steps`, whichever of its threads or processes got there."""

from __future__ import annotations

import _thread
import ast
import atexit
import gc
import io
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from tapewright.processes.exits import Exits, flush
from tapewright.record import Session, StopProgram
from tapewright.source.places import last_name

_UNWINDING_SECONDS = 30
"""For the program's `finally` blocks and exit handlers, which may wait for something that has stopped."""
_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class Stop:
    def __init__(self, session: Session, exits: Exits, end_children: Callable[[], None]) -> None:
        self.is_requested = False
        self._session, self._exits, self._end_children = session, exits, end_children
        self._may_raise = False
        self._has_run_exit_handlers = False

    def watch(self) -> None:
        # A real signal wakes a main thread that waits. This one is otherwise ignored.
        signal.signal(signal.SIGURG, self._interrupt)

    @contextmanager
    def running(self) -> Iterator[None]:
        with suppress(StopProgram):
            try:
                self._may_raise = True
                yield
            finally:
                self._may_raise = False

    def run_exit_handlers(self) -> None:
        if not self._has_run_exit_handlers:
            self._has_run_exit_handlers = True
            atexit._run_exitfuncs()

    def request(self) -> None:
        """From any thread."""
        if not self.is_requested:
            self.is_requested = True
            threading.excepthook = lambda _: None  # threads fail as their workers go
            _thread.start_new_thread(self._insist, ())
            if (main := threading.main_thread().ident) and main != threading.get_ident():
                signal.pthread_kill(main, signal.SIGURG)

    def at_limit(self) -> NoReturn:
        """In the thread that was about to take a step too many."""
        self.request()
        if threading.current_thread() is threading.main_thread():
            self._unwind(sys._getframe())
        if self._would_be_caught(sys._getframe()):
            threading.Event().wait()
        raise SystemExit  # which ends a thread without a traceback

    def leave(self) -> NoReturn:
        """Without unwinding, and without waiting for threads."""
        self.run_exit_handlers()
        flush([sys.stdout, sys.stderr, *(each for each in gc.get_objects() if type(each) in _BUFFERED)])
        self._exits.leave(0)

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        if self.is_requested and self._may_raise and frame:
            self._unwind(frame)

    def _unwind(self, frame: FrameType) -> NoReturn:
        """Only once: a program that comes back for another step has caught the first attempt."""
        may_raise, self._may_raise = self._may_raise, False
        if may_raise and not self._would_be_caught(frame):
            raise StopProgram(0)
        self.leave()

    def _insist(self) -> None:
        for _ in range(_UNWINDING_SECONDS):
            time.sleep(1)  # first, so that a pool can end its workers in its own way
            self._end_children()
        self._exits.leave(0)

    def _would_be_caught(self, frame: FrameType) -> bool:
        """Whether the user's code on this stack would take the stop for an error, and carry on."""
        for each, line in traceback.walk_stack(frame):
            for document in self._session.users_documents([each.f_code.co_filename]):
                if any(_catches_exit(node, line) for node in ast.walk(document.tree)):
                    return True
        return False


def _catches_exit(node: ast.AST, line: int) -> bool:
    if not isinstance(node, ast.Try) or not node.lineno <= line <= (node.body[-1].end_lineno or 0):
        return False
    for handler in node.handlers:
        caught = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        if any(kind is None or last_name(kind) in ("BaseException", "SystemExit") for kind in caught):
            last = handler.body[-1]
            return not (isinstance(last, ast.Raise) and last.exc is None)
    return False
