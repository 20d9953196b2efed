"""Python files as people save them: any BOM, coding cookie and line ends."""

from __future__ import annotations

import ast
import codecs
import gc
import os
import re
import stat
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

from tapewright.errors import UsageError
from tapewright.source.document import Document, display_path

MAX_SOURCE_BYTES = 4_000_000
MAX_NOTEBOOK_BYTES = 200_000_000  # most of a notebook is its saved outputs
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")
_PARSED = "<parsed>"
_IGNORE_PARSED = "ignore", None, Warning, re.compile(_PARSED), 0


class UnreadableError(UsageError):
    """A file that cannot be read, decoded or parsed, or that is past a limit."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.reason = path, reason


def read_python(path: str | os.PathLike[str]) -> Document:
    """`document.text.encode(document.encoding)` gives the file's bytes back, BOM and line ends included."""
    shown = display_path(path)
    text, encoding = decode(read_bytes(path, MAX_SOURCE_BYTES), shown)
    return Document(shown, text, parse(text, shown), encoding=encoding)


def is_notebook(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".ipynb")


def size_limit(path: str | os.PathLike[str]) -> int:
    return MAX_NOTEBOOK_BYTES if is_notebook(path) else MAX_SOURCE_BYTES


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    try:
        status = os.stat(path)  # noqa: PTH116  (making a `Path` takes as long as reading a small file)
        if not stat.S_ISREG(status.st_mode):  # reading a pipe could wait for ever
            raise UnreadableError(display_path(path), "not a regular file")
        if status.st_size > limit:
            refuse_past(limit, status.st_size, display_path(path))
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError as error:
        raise UnreadableError(display_path(path), f"cannot be read: {error.strerror}") from error


def refuse_past(limit: int, size: int, path: str) -> None:
    if size > limit:
        raise UnreadableError(path, f"larger than the limit of {limit // 1_000_000} MB")


def decode(raw: bytes, path: str) -> tuple[str, str]:
    """The text, with its line ends untouched, and its encoding."""
    try:
        if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as Windows PowerShell saves it
            encoding = "utf-16"
        else:
            lines = (line[0] for line in _LINE.finditer(raw))
            encoding, _ = tokenize.detect_encoding(lines.__next__)
        return raw.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        reason = f"line {line} is not valid {error.encoding}; save it as UTF-8 or add a `# coding:` line"
        raise UnreadableError(path, reason) from error
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise UnreadableError(path, f"cannot be decoded: {error}") from error


def parse(text: str, path: str) -> ast.Module:
    try:
        with _unnoticed():
            return ast.parse(text, _PARSED)
    except SyntaxError as error:
        raise UnreadableError(path, syntax_reason(error)) from error
    except ValueError as error:
        raise UnreadableError(path, f"syntax error: {error}") from error
    except (RecursionError, MemoryError) as error:
        raise UnreadableError(path, "nested more deeply than Python's parser allows") from error


@contextmanager
def _unnoticed() -> Iterator[None]:
    """The user's invalid escapes are Python's to mention, and the program may be running.

    `catch_warnings` would make Python forget which warnings it has shown. A collection may let another
    thread parse in between, which Python 3.11 does not survive.
    """
    filters, was_collecting = cast("list[object]", warnings.filters), gc.isenabled()
    filters.insert(0, _IGNORE_PARSED)
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
        with suppress(ValueError):
            filters.remove(_IGNORE_PARSED)


def syntax_reason(error: SyntaxError) -> str:
    where = f" on line {error.lineno}" if error.lineno else ""
    return f"syntax error{where}: {error.msg}"
