"""The remedy for a value that left PyTorch: it stays a tensor, and NumPy's calls become their equals."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import File, NoEditError, Proposal
from tapewright.editing.kinds import callee
from tapewright.editing.translating import route, translator
from tapewright.editing.translating.escapes import Escapes, takes_a_value
from tapewright.editing.translating.values import Code, Was
from tapewright.frameworks.torch.edits import functions, spelling, training
from tapewright.frameworks.torch.edits.translation import CONVERSIONS, LEAVES, Translator

_SUMMARIES = "keep the value in PyTorch", "keep the whole formula in PyTorch"


def stay_in_pytorch(fault: Fault) -> Iterator[Proposal]:
    yield from Escapes(fault, _Route).proposals(*_SUMMARIES)
    for proposal in Escapes(fault, _SqueezingRoute).proposals(*_SUMMARIES):
        yield replace(proposal, is_fallback=True)


@dataclass
class _Route(route.Route):
    squeezes: ClassVar[bool] = False
    _kept: dict[str, Was] = field(default_factory=dict, init=False)
    """The attributes and the globals that hold the value, each by its last name."""
    _depth: int = field(default=0, init=False)

    @staticmethod
    def can_escape(file: File, call: ast.Call) -> bool:
        name = callee(file, call)
        return name in LEAVES or (takes_a_value(file, call) and name in (*functions.FUNCTIONS, *CONVERSIONS))

    def follow(self, file: File, start: ast.AST, results: dict[ast.AST, Code]) -> None:
        """And on from an attribute or a global that keeps the value, as a rollout does for its update."""
        self._depth += 1
        super().follow(file, start, results)
        self._depth -= 1
        scopes = [
            (f, node) for f in self.fault.files for node in ast.walk(f.tree) if isinstance(node, syntax.Scope)
        ]
        for other, scope in scopes if not self._depth else ():
            parts = (part for each in syntax.statements(scope) for part in syntax.expressions(each))
            names = {name for part in parts for name in syntax.names(part) if _outlives(name, scope)}
            known = {
                name: self._kept[last] for name in names if (last := name.rpartition(".")[2]) in self._kept
            }
            if known and scope not in self._entered:
                self._rewrite(other, scope, 0, {}, known)

    def _rewrite(
        self, file: File, scope: syntax.Scope, line: int, results: dict[ast.AST, Code], known: dict[str, Was]
    ) -> Was | None:
        returned = super()._rewrite(file, scope, line, results, known)
        if not isinstance(scope, ast.Module):
            self._kept |= {
                name.rpartition(".")[2]: was for name, was in known.items() if _outlives(name, scope)
            }
        return returned

    def _translator(self, file: File, results: dict[ast.AST, Code], known: dict[str, Was]) -> Translator:
        project = self.fault.project
        return Translator(
            file, self.escapes, results, self._call, known, self.translated, project, self.squeezes
        )

    def _differentiated(self, file: File, call: ast.Call) -> ast.expr | None:
        return training.loss_given(self.fault, file, call)

    def _leading_to_loss(self, file: File, statements: list[ast.stmt]) -> set[ast.stmt]:
        """The finding's own statements do, also where another loss's backward pass comes first."""
        told = [other.statement(node) for other, node in self.fault.story]
        leading = set(told) & set(statements)
        for index, statement in enumerate(statements):
            if statement in told or not index:
                leading |= super()._leading_to_loss(file, statements[index:])
        return leading

    def _hands_on(self, statement: ast.stmt) -> bool:
        told = (node for _, node in self.fault.story if node is not self.fault.node)
        read = {name.rpartition(".")[2] for node in told for name in syntax.names(node)}
        stored = {name.rpartition(".")[2] for name in route.written_by(statement) if "." in name}
        return isinstance(statement, ast.Return) or bool(stored & read)

    def _fill(self, translator: translator.Translator, statement: ast.Assign, part: ast.Subscript) -> bool:
        file = translator.file
        if not (blank := route.blank_array(file, part.value)):
            return False
        code = translator.translate(statement.value)
        self.edits += file.replace(statement.value, code.text)
        if code.was or statement is self.fault.statement:
            self.edits += file.replace(blank, _zeros(file, blank))
            translator.bind(part.value, Was.ARRAY)
        return True

    def _keep_arrays(self, translator: translator.Translator, statement: ast.stmt) -> None:
        """A total that began as 0 and had only numbers added to it was a number."""
        file = translator.file
        for name in [name for name, was in translator.known.items() if was is Was.TENSOR]:
            writers = [
                each
                for each in syntax.statements(syntax.scope_of(file, statement))
                if name in route.written_by(each)
            ]
            adders = [each for each in writers if not isinstance(getattr(each, "value", None), ast.Constant)]
            numbers = (
                callee(file, call) in ("float", ".item")
                for each in adders
                for call in syntax.calls(each)
                if call in self.escapes
            )
            if len(adders) < len(writers) and sum(numbers) == len(adders):
                for read in (
                    read for part in syntax.expressions(statement) for read in syntax.reads(part, name)
                ):
                    is_content = isinstance(file.parents[read], ast.FormattedValue)
                    self.edits += [] if is_content else file.replace(read, self._as_number(name))
        super()._keep_arrays(translator, statement)

    def _as_number(self, tensor: str) -> str:
        return f"{syntax.atom(tensor)}.item()"


class _SqueezingRoute(_Route):
    squeezes = True


def _zeros(file: File, blank: ast.Call) -> str:
    torch, shape = spelling.torch_name(file), syntax.argument(blank, 0, "shape")
    kind = (dtype := syntax.argument(blank, 1, "dtype")) and syntax.last_name(dtype)
    if not shape or kind not in (None, "float32", "float64"):
        raise NoEditError
    return f"{torch}.zeros({file.code(shape)}, dtype={torch}.{kind or 'float64'})"


def _outlives(name: str, scope: syntax.Scope) -> bool:
    return "." in name or isinstance(scope, ast.Module) or name not in syntax.bound_in(scope)
