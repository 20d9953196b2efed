"""IPython as Jupyter sets it up, except that it keeps nothing and that a failure ends the notebook."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, MutableMapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

import IPython.core
from IPython.core.autocall import ExitAutocall
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.core.magics import execution
from IPython.utils.syspathcontext import prepended_to_syspath
from traitlets.config import Config

from tapewright.runner.notebooks.compiler import CellCompiler
from tapewright.source.cells import Cell
from tapewright.source.document import Document
from tapewright.source.reading import UnreadableError, is_notebook, syntax_reason
from tapewright.source.writefile import WrittenModules

MACHINERY = (*IPython.core.__path__,)
_RUNS_CODE = (InteractiveShell.__module__, execution.__name__)
_SYNTAX_ERROR = 2
_SETTINGS = {
    "HistoryManager": {"enabled": False, "hist_file": ":memory:"},
    "InteractiveShell": {"colors": "nocolor", "display_page": True},
}


class Shell(InteractiveShell):
    """Make it with `instance`, so that `get_ipython()` finds it."""

    def __init__(
        self,
        main: ModuleType,
        documents: MutableMapping[str, Document],
        read_cells: Callable[[str], list[Cell]],
        was_stopped: Callable[[], bool],
    ) -> None:
        os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # open no window
        profile = tempfile.mkdtemp(prefix="tapewright-ipython-")
        super().__init__(profile, user_module=main, config=Config(_SETTINGS), exiter=_Exit(self))
        self.tempdirs.append(Path(profile))  # IPython removes these at exit
        self.compile = self._compiler = CellCompiler(documents)
        self.run_line_magic("load_ext", "storemagic")
        self.register_magics(ExecutionMagics)
        self.register_magic_function(lambda _: None, magic_name="autosave")  # a kernel's, for its front end
        self._documents, self._read_cells, self._was_stopped = documents, read_cells, was_stopped
        self._written = WrittenModules()

    def run_cells(self, cells: Iterable[Cell], *, silent: bool = False) -> None:
        for cell in cells:
            if module := self._written.read(cell, Path(), self.var_expand):
                with suppress(UnreadableError):  # a later cell may append the rest
                    self._documents[str(module.file)] = module.parse()
            self._compiler.next_cell = cell
            try:
                self.run_cell(cell.source, store_history=not silent, silent=silent)
            except SyntaxError as error:
                if not self._is_in_a_cell(error):
                    raise
                reason = f"cell {cell.number}: {syntax_reason(error)}"
                print(f"error: {cell.path}: {reason}", file=sys.stderr)
                sys.exit(_SYNTAX_ERROR)
        self._compiler.next_cell = None  # a blank cell is never compiled

    def _is_in_a_cell(self, error: SyntaxError) -> bool:
        """And not in something that a running cell imports or evaluates."""
        pieces, frames = self._compiler.pieces, traceback.extract_tb(error.__traceback__)
        return error.filename in pieces or not any(frame.filename in pieces for frame in frames)

    def safe_execfile_ipy(self, fname: str, *args: Any, **kwargs: Any) -> None:
        """What `%run` calls for another notebook, whose cells are then named as well."""
        if is_notebook(fname):
            with prepended_to_syspath(str(Path(fname).resolve().parent)):
                self.run_cells(self._read_cells(fname), silent=True)
        else:
            super().safe_execfile_ipy(fname, *args, **kwargs)

    # IPython shows a failure and carries on, under `%run` and `%%capture` even as if all were well. The cells
    # that follow would then save or delete on false grounds, so these four let it through.

    def run_cell(self, *args: Any, **kwargs: Any) -> ExecutionResult:
        result: ExecutionResult = super().run_cell(*args, **kwargs)
        result.raise_error()
        return result

    async def run_code(self, code_obj: CodeType, *args: Any, **kwargs: Any) -> bool:
        has_failed: bool = await super().run_code(code_obj, *args, **kwargs)
        if self._was_stopped():  # `%run` takes our stop for the end of its script
            sys.exit()
        if self.user_ns.get("_exit_code") == -signal.SIGINT:  # Ctrl-C reached only a shell line's command
            raise KeyboardInterrupt
        return has_failed

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        # Other callers, such as a widget or a failed `_repr_html_`, have dealt with the error.
        _, error, _ = exc_tuple or sys.exc_info()
        if error is not None and sys._getframe(1).f_globals.get("__name__") in _RUNS_CODE:
            raise error
        super().showtraceback(exc_tuple, *args, **kwargs)

    def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        """`run_cell` raises it."""

    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib` asks for an event loop, which only a waiting prompt needs."""

    def init_virtualenv(self) -> None:
        """As in a kernel, the import path is the interpreter's own."""


class _Exit(ExitAutocall):
    def __call__(self, status: int | str | None = None) -> NoReturn:
        sys.exit(status)


class ExecutionMagics(execution.ExecutionMagics):
    """It has the name of the original, under which IPython looks it up."""

    shell: Any

    def _run_with_profiler(self, code: str, *args: Any) -> Any:
        """`%prun` alone runs its code as a string, which would leave it nameless."""
        compiler = self.shell.compile
        return super()._run_with_profiler(compiler(compiler.ast_parse(code), "<string>", "exec"), *args)
