"""`%load_ext tapewright` and the `%%tapewright` cell magic."""

from __future__ import annotations

import ast
import linecache
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from tapewright.findings import Report
from tapewright.frameworks import FRAMEWORKS
from tapewright.record import Session
from tapewright.report import html, render
from tapewright.settings.silencing import Silencer
from tapewright.source.cells import Cell, CellCode, paired
from tapewright.source.document import Document
from tapewright.source.reading import UnreadableError, parse

# Open from loading to unloading, since the culprit often runs in a cell before the one that trains.
_recording = ExitStack()


@dataclass
class _Shown:
    report: Report

    def __repr__(self) -> str:
        return render(self.report)

    def _repr_html_(self) -> str:
        return html.fragment(self.report)


def load(shell: Any) -> None:
    unload()
    _recording.enter_context(Session(FRAMEWORKS, diagnoses=False))

    def tapewright(line: str, cell: str) -> object:
        """Run the cell, and show where its gradients were cut."""
        __tracebackhide__ = True
        if line.strip():
            raise UsageError(f"%%tapewright takes no arguments, but got `{line.strip()}`")
        number = max(shell.compile._filename_map.values(), default=shell.execution_count)
        # The magic's own line is counted, so that line numbers are those that the user sees.
        code = "\n" + shell.transform_cell(cell)
        filename = shell.compile.cache(code, number, raw_code=f"\n{cell}")
        documents = _cells(shell, {filename: f"\n{cell}"})
        session = Session(FRAMEWORKS, silences=Silencer().silences, draws=True, documents=documents)
        try:
            with session:
                return _run(shell, code, filename)
        finally:
            display(_Shown(session.report))

    shell.register_magic_function(tapewright, "cell")


def unload() -> None:
    _recording.close()


def _run(shell: Any, code: str, filename: str) -> object:
    """As IPython runs a cell: the value of a last expression is its result."""
    __tracebackhide__ = True
    tree = shell.compile.ast_parse(code, filename)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    namespaces = shell.user_global_ns, shell.user_ns
    exec(shell.compile(tree, filename, "exec"), *namespaces)
    return last and eval(shell.compile(ast.Expression(last.value), filename, "eval"), *namespaces)


def _cells(shell: Any, typed: dict[str, str]) -> dict[str, Document]:
    """The cells that have run, each under its execution count. `tapewright run` lists none of its own.

    `typed` has the sources that are known as the user wrote them.
    """
    documents: dict[str, Document] = {}
    for name, number in shell.compile._filename_map.items():
        code = "".join(linecache.getlines(name))
        origins = paired(code, Cell("In", number, typed.get(name, code)).origins())
        with suppress(UnreadableError):  # a cell that never ran, for the same reason
            documents[name] = CellCode("In", code, parse(code, "In"), number, origins=origins)
    return documents
