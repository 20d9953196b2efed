"""Prepares a trial's process: the script, patched text in place of files, and the same draws each time."""

from __future__ import annotations

import errno
import linecache
import os
import random
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from io import StringIO
from pathlib import Path
from types import CodeType

from tapewright import runner
from tapewright.editing.project import read_file
from tapewright.fix.isolation.sandbox import Sandbox
from tapewright.fix.trials.notebook import StagedNotebook
from tapewright.fix.trials.request import Request
from tapewright.frameworks import Framework, framework_named
from tapewright.record.imports import AfterImport
from tapewright.source.document import display_path
from tapewright.source.reading import is_notebook

_SEED = 0
# How a sandbox refuses a write that it could have allowed, had it known.
_REFUSALS = [os.strerror(code) for code in (errno.EOVERFLOW, errno.EROFS, errno.EACCES, errno.EBUSY)]


class Stage:
    def __init__(self, request: Request, sandbox: Sandbox) -> None:
        self.request, self._sandbox, self._folder = request, sandbox, Path.cwd()
        self.refused: list[str] = []
        """If the script failed on a write: the paths that it may have been to."""
        self._shown = cache(self.shown)
        self._stand_in(request.texts)
        if not getattr(sys.flags, "safe_path", False):
            sys.path.insert(0, "")  # the place that Python gives to the script's folder
        self.program = self._program()
        self.program.enter(request.script.arguments)

    @property
    def framework(self) -> Framework:
        """The one that the script trains with."""
        return framework_named(self.request.setup["framework"])

    def shown(self, path: str) -> str:
        """A path of the trial's, as `fix` knows it."""
        absolute = Path(os.path.normpath(self._folder / path))
        return display_path(self._sandbox.real(absolute), Path(self.request.folder))

    def place(self, filename: str, line: int) -> tuple[str, int]:
        """A line of running code, as the file that `fix` edits has it."""
        if isinstance(self.program, StagedNotebook):
            filename, line = self.program.place(filename, line)
        return self._shown(filename), line

    def run(self, was_stopped: Callable[[], bool] = lambda: False) -> str | None:
        """Says how the script ended, unless it ended well or was stopped."""
        with AfterImport({"matplotlib": lambda library: library.use("agg")}):  # no window to wait on
            ending = runner.run_to_end(self.program, was_stopped)
        if ending.error is None:
            return f"exit status {ending.status}" if ending.status else None
        said = "".join(traceback.format_exception_only(ending.error)).strip()
        if self._sandbox.is_private and any(refusal in said for refusal in _REFUSALS):
            # Libraries in C may name the file only in their text. A word that is no path does no harm.
            words = [*re.findall(r"'([^']+)'", said), *re.findall(r"[^\s'\";:,]+", said)]
            self.refused = [self.shown(os.path.abspath(word)) for word in words]  # noqa: PTH100
        lines = said.splitlines()
        return lines[-1].strip() if lines[0].endswith("in user code:") else lines[0]

    def _program(self) -> runner.Program:
        script = self.request.script
        if script.is_module:
            return runner.Module(script.path)
        name = display_path(Path(self.request.folder, script.path), Path(self.request.folder))
        path = script.path if self._folder == Path(self.request.folder) else name  # the copy's, if any
        if is_notebook(path):
            return StagedNotebook(path, lambda shown: self.request.texts.get(self.shown(shown)))
        text = self.request.texts.get(name)
        return runner.program_at(path) if text is None else runner.Script(path, text)

    def _stand_in(self, texts: dict[str, str]) -> None:
        folders = self._folder, Path(self.request.folder)
        _load_instead({(folder / path).resolve(): texts[path] for folder in folders for path in texts})
        for path in texts if self._sandbox.is_private else ():  # for the processes that the script starts
            with suppress(OSError):
                Path(path).write_bytes(texts[path].encode(read_file(path).encoding))


def seed_everything(framework: Framework) -> None:
    """A script's own seeds come later, and win."""
    random.seed(_SEED)  # a framework may draw its default seeds from here
    import_module("numpy.random").seed(_SEED)
    # Every unseeded NumPy generator asks here for its entropy, those of Gymnasium's spaces and games too.
    vars(import_module("numpy.random.bit_generator"))["randbits"] = random.Random(_SEED).getrandbits
    framework.tensors().seed(_SEED)


def _load_instead(patched: dict[Path, str]) -> None:
    """Imports, tracebacks, AutoGraph and the diagnosis all see these texts under their files' own names."""
    load, read = SourceFileLoader.get_code, linecache.updatecache

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        text = patched.get(Path(self.path).resolve())
        return load(self, fullname) if text is None else compile(text, self.path, "exec", dont_inherit=True)

    def updatecache(filename: str, module_globals: dict[str, object] | None = None) -> list[str]:
        text = patched.get(Path(filename).resolve())
        if text is None:
            return read(filename, module_globals)
        lines = StringIO(text.rstrip("\r\n") + "\n", newline=None).readlines()
        linecache.cache[filename] = (len(text), None, lines, filename)  # with no time, it is never stale
        return lines

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    linecache.updatecache = updatecache
    linecache.clearcache()
