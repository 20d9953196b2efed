"""Sets up the process for the agents' commands."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tapewright.errors import require_extra
from tapewright.rl.startup import import_tensorflow


class _Notes(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{'warning' if record.levelno >= logging.WARNING else 'note'}: {record.getMessage()}"


def show_notes() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("tapewright.rl")
    handler.setFormatter(_Notes())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def prepare_agents() -> None:
    require_extra("tensorflow", "tensorflow")
    require_extra("rl", "gymnasium", "filelock", "threadpoolctl")
    show_notes()
    if "" not in sys.path:
        sys.path.append("")  # so that MODULE:ID finds a file in the working folder
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    is_quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _without_stderr() if is_quiet else nullcontext(), _without_matplotlib():
        import_tensorflow(freeze=True)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """TensorFlow prints some lines before it has read its own log level."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


@contextmanager
def _without_matplotlib() -> Iterator[None]:
    """If it can, Keras imports pyplot for its image galleries, which takes most of a second."""
    modules: dict[str, Any] = sys.modules
    is_hidden = modules.setdefault("matplotlib", None) is None
    try:
        yield
    finally:
        if is_hidden:
            del modules["matplotlib"]
