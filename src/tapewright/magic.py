"""`%load_ext tapewright`, which diagnoses every later cell, and the `%%tapewright` cell magic."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.error import UsageError
from IPython.display import display

from tapewright.findings import Report
from tapewright.frameworks import FRAMEWORKS
from tapewright.record import Session
from tapewright.report import html, render
from tapewright.runner.notebooks.compiler import CellCompiler
from tapewright.runner.notebooks.live import naming_cells
from tapewright.settings.silencing import Silencer

_loaded = ExitStack()


@dataclass
class _Shown:
    report: Report

    def __repr__(self) -> str:
        return render(self.report)

    def _repr_html_(self) -> str:
        return html.fragment(self.report)


def load(shell: Any) -> None:
    unload()
    silencer = Silencer()
    # One recording spans the cells, since the culprit often runs in a cell before the one that trains.
    recording = _loaded.enter_context(Session(FRAMEWORKS, diagnoses=False))
    this_cell = _loaded.enter_context(ExitStack())

    def tapewright(line: str, cell: str) -> object:
        """Run the cell, and show how its gradients flow, also where none is cut."""
        __tracebackhide__ = True
        if line.strip():
            raise UsageError(f"%%tapewright takes no arguments, but got `{line.strip()}`")
        this_cell.close()
        with _diagnosis(silencer, is_asked_for=True):
            return _run(shell, cell)

    shell.register_magic_function(tapewright, "cell")
    _loaded.callback(shell.magics_manager.magics["cell"].pop, "tapewright")
    if isinstance(shell.compile, CellCompiler):
        return  # under `tapewright run`, which already names the cells and reports on them
    compiler = _loaded.enter_context(naming_cells(shell, recording.dispatcher.syntax.documents))

    def between_cells(_: object) -> None:
        if not compiler.is_in_a_cell():
            this_cell.close()
            this_cell.enter_context(_diagnosis(silencer))

    this_cell.enter_context(_diagnosis(silencer))
    shell.events.register("post_run_cell", between_cells)
    _loaded.callback(shell.events.unregister, "post_run_cell", between_cells)


def unload() -> None:
    _loaded.close()


@contextmanager
def _diagnosis(silencer: Silencer, *, is_asked_for: bool = False) -> Iterator[None]:
    """Shows its report at the end. Unasked, only for a fault, or for a gradient that went unrecorded."""
    __tracebackhide__ = True
    session = Session(FRAMEWORKS, silences=silencer.silences, draws=True, measures=is_asked_for)
    try:
        with session:
            yield
    finally:
        report = session.report
        if is_asked_for or report.findings or report.warnings or (report.sites and report.not_checked):
            display(_Shown(report))


def _run(shell: Any, cell: str) -> object:
    """As IPython runs a cell: the value of a last expression is its result, unless `;` follows it."""
    __tracebackhide__ = True
    code = shell.transform_cell(cell)
    filename = shell.compile.cache(code)
    tree = shell.transform_ast(shell.compile.ast_parse(code, filename))
    has_result = tree.body and not DisplayHook.semicolon_at_end_of_expression(code)
    last = tree.body.pop() if has_result and isinstance(tree.body[-1], ast.Expr) else None
    namespaces = shell.user_global_ns, shell.user_ns
    for statement in tree.body:  # one by one, which is how Python 3.10's columns can be recovered
        exec(shell.compile(ast.Module([statement], []), filename, "exec"), *namespaces)
    return last and eval(shell.compile(ast.Expression(last.value), filename, "eval"), *namespaces)
