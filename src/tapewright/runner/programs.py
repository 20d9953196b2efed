"""The kinds of program. Making one checks it; `enter` gives the process to it, and `run` runs it."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
import re
import runpy
import shutil
import sys
import sysconfig
import traceback
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType

from tapewright.errors import UsageError, require_extra
from tapewright.source.cells import Cell
from tapewright.source.document import Document, display_path
from tapewright.source.notebook import cells_of
from tapewright.source.ownership import is_users
from tapewright.source.reading import (
    MAX_NOTEBOOK_BYTES,
    UnreadableError,
    is_notebook,
    read_bytes,
    syntax_reason,
)

# Where the interpreter's path is too long, an installer has the shell start it from the second line.
_STARTS_PYTHON = re.compile(rb"#!(.*python|/bin/sh\n'{3}exec')")
_LONGEST_SHEBANG = 256


class Program:
    documents: dict[str, Document]
    """The sources that are not simply files, by the name under which they are compiled."""
    machinery: tuple[str, ...] = ()
    """The folders of code that only runs it, and that tracebacks leave out."""

    def __init__(self, name: str, first_path: Path) -> None:
        self.name, self.documents = name, {}
        self._first_path = first_path
        self._main = ModuleType("__main__")
        self._was_stopped: Callable[[], bool] = lambda: False

    def enter(self, arguments: Sequence[str]) -> None:
        sys.argv = [self.name, *arguments]
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = str(self._first_path)
        vars(self._main).update(__builtins__=builtins, __annotations__={})
        sys.modules["__main__"] = self._main

    def attach(self, documents: dict[str, Document], was_stopped: Callable[[], bool]) -> None:
        """Tie it to a recording: a notebook adds its documents as it runs, and must know when to stop."""
        self.documents, self._was_stopped = documents, was_stopped

    def own_folders(self) -> list[Path]:
        """Code that counts as the user's even if it is installed."""
        return []

    def folders(self) -> list[Path]:
        """Where its own code lies."""
        return [self._first_path]

    def run(self) -> None:
        raise NotImplementedError


class Script(Program):
    def __init__(self, path: str, text: str | None = None) -> None:
        """`text` stands in for the file's content."""
        super().__init__(path, Path(path).resolve().parent)
        self._file = str(Path(path).absolute())
        try:
            source = Path(path).read_bytes() if text is None else text
        except OSError as error:
            raise UnreadableError(path, f"cannot be read: {error.strerror}") from error
        self._code = _compile(source, self._file, path)

    def own_folders(self) -> list[Path]:
        """The package that it is part of, if that is an installed one."""
        folders = () if is_users(self._file) else Path(self._file).resolve().parents
        return list(takewhile(lambda folder: (folder / "__init__.py").is_file(), folders))[-1:]

    def run(self) -> None:
        loader = importlib.machinery.SourceFileLoader("__main__", self._file)
        vars(self._main).update(__file__=self._file, __cached__=None, __loader__=loader)
        exec(self._code, vars(self._main))


class Module(Program):
    def __init__(self, module: str) -> None:
        super().__init__("-m", Path.cwd())
        self._module = module

    def own_folders(self) -> list[Path]:
        top = self._module.partition(".")[0]
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
        if spec is None:
            raise UsageError(f"there is no module named `{top}`")
        # A test runner or a debugger only starts the user's code, and tapewright is never to blame.
        if top in sys.stdlib_module_names or top in ("pytest", "tapewright"):
            return []
        return [Path(place).resolve() for place in spec.submodule_search_locations or [spec.origin or ""]]

    def folders(self) -> list[Path]:
        inner = Path(*self._module.split(".")[1:])
        paths = [place / inner for place in self.own_folders()]
        return [path if path.is_dir() else path.parent for path in paths]

    def run(self) -> None:
        runpy._run_module_as_main(self._module)  # type: ignore[attr-defined]  # what `python -m` calls


class Application(Program):
    """A folder or zip file that holds `__main__.py`."""

    def __init__(self, path: str) -> None:
        super().__init__(path, Path(path).absolute())

    def run(self) -> None:
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]


class Notebook(Program):
    """Its code cells in order, in IPython and from its own folder, as in Jupyter."""

    def __init__(self, path: str) -> None:
        super().__init__(path, Path(path).resolve().parent)
        self._start = Path.cwd()  # reports give paths from here, wherever the notebook goes
        self._cells = self._read_cells(path)
        require_extra("notebook", "IPython")
        # Now, before a file beside the notebook can hide a module that IPython needs.
        from tapewright.runner.notebooks.shell import MACHINERY, Shell

        self._shell_class, self.machinery = Shell, MACHINERY

    def run(self) -> None:
        os.chdir(self._first_path)
        shell = self._shell_class.instance(self._main, self.documents, self._read_cells, self._was_stopped)
        if not getattr(sys.flags, "safe_path", False):
            sys.path.insert(0, "")  # imports follow `%cd`
        sys.excepthook = traceback.print_exception  # Python's own cannot show the lines of a cell
        shell.run_cells(self._cells)

    def _read_cells(self, path: str) -> list[Cell]:
        return cells_of(read_bytes(path, MAX_NOTEBOOK_BYTES), display_path(path, self._start))


def program_at(path: str) -> Program:
    if is_notebook(path):
        return Notebook(path)
    if Path(path, "__main__.py").is_file() or (Path(path).is_file() and zipfile.is_zipfile(path)):
        return Application(path)
    return Script(path if os.path.lexists(path) else _python_command(path) or path)


def _python_command(name: str) -> str | None:
    """The script behind an installed command, such as one that launches a program in several processes."""
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if found is None:
        return None
    with suppress(OSError), Path(found).open("rb") as file:
        if _STARTS_PYTHON.match(file.read(_LONGEST_SHEBANG)):
            return found
    return None


def _compile(source: str | bytes, filename: str, shown: str) -> CodeType:
    try:
        return compile(source, filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise UnreadableError(shown, syntax_reason(error)) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise UnreadableError(shown, f"cannot be compiled: {error}") from error
