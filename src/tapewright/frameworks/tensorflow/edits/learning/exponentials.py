"""Put the library's function in place of a formula whose `exp` overflows."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.tapes import is_call_of


def use_stable_form(fault: Fault) -> Iterator[Proposal]:
    file, power = fault.file, fault.node
    if not isinstance(power, ast.Call) or not is_call_of(file, power, "exp"):
        return
    for formula in ast.walk(syntax.scope_of(file, power)):
        if isinstance(formula, ast.expr) and (found := _Formulas(fault, power).rewritten(formula)):
            is_inside = formula in syntax.ancestors(file, power)
            if is_inside or (not syntax.calls(power.args[0]) and following.holds_at(file, power, formula)):
                function, given = found
                edits = file.replace(formula, f"{tapes.tensorflow_name(file)}.{function}({given})")
                yield fault.proposal(f"use `tf.{function}`, which cannot overflow", edits, Change.FINITE)
                return


class _Formulas:
    """Those that are made of one `exp`, however many names its parts have."""

    def __init__(self, fault: Fault, power: ast.Call) -> None:
        self._file, self._power = fault.file, power

    def rewritten(self, formula: ast.expr) -> tuple[str, str] | None:
        """The function, and its arguments."""
        file, exponent = self._file, self._file.code(self._power.args[0])
        match formula:
            case ast.Call(_, [value]) if is_call_of(file, formula, "log"):
                if self._is_one_more(value):
                    return "math.softplus", exponent
                if total := self._total(value):
                    rest = [*total.args[1:], *total.keywords]
                    return "reduce_logsumexp", ", ".join([exponent, *map(ast.unparse, rest)])
            case ast.BinOp(ast.Constant(1), ast.Div(), value) if self._is_one_more(value):
                match self._power.args[0]:
                    case ast.UnaryOp(ast.USub(), operand):
                        return "sigmoid", file.code(operand)
                return "sigmoid", f"-{syntax.atom(exponent)}"
            case ast.BinOp(value, ast.Div(), below) if self._is_power(value) and (
                total := self._total(below)
            ):
                if (axis := syntax.argument(total, 1, "axis")) and arguments.keyword(total, "keepdims"):
                    return "nn.softmax", f"{exponent}, axis={file.code(axis)}"
        return None

    def _written(self, node: ast.expr) -> ast.expr:
        return following.origin([self._file], self._file, node)[1]

    def _is_power(self, node: ast.expr) -> bool:
        return ast.dump(self._written(node)) == ast.dump(self._power)

    def _is_one_more(self, node: ast.expr) -> bool:
        match self._written(node):
            case ast.BinOp(ast.Constant(1), ast.Add(), other) | ast.BinOp(other, ast.Add(), ast.Constant(1)):
                return self._is_power(other)
        return False

    def _total(self, node: ast.expr) -> ast.Call | None:
        total = self._written(node)
        if isinstance(total, ast.Call) and is_call_of(self._file, total, "reduce_sum", "sum"):
            return total if self._is_power(total.args[0]) else None
        return None
