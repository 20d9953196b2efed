"""The remedy for a value that left PyTorch: it stays a tensor, and NumPy's calls become their equals."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import File, Proposal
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


class _Route(route.Route):
    squeezes = False
    _known: list[dict[str, Was]] | None = None

    @staticmethod
    def can_escape(file: File, call: ast.Call) -> bool:
        name = callee(file, call)
        return name in LEAVES or (takes_a_value(file, call) and name in (*functions.FUNCTIONS, *CONVERSIONS))

    def follow(self, file: File, start: ast.AST, results: dict[ast.AST, Code]) -> None:
        """And on from an attribute or a global that keeps the value, as a rollout does for its update."""
        if self._known is not None:
            super().follow(file, start, results)
            return
        self._known = []
        super().follow(file, start, results)
        kept = {name.rpartition(".")[2]: was for known in self._known for name, was in known.items()}
        for other, node in self.fault.story:
            if (scope := syntax.scope_of(other, node)) not in self._entered:
                outer = syntax.names(scope) - syntax.bound_in(scope) | (syntax.names(scope) & self._globals)
                known = {name: kept[last] for name in outer if (last := name.rpartition(".")[2]) in kept}
                if known:
                    self._rewrite(other, scope, 0, {}, known)

    @property
    def _globals(self) -> set[str]:
        return syntax.bound_in(self.fault.file.tree) - syntax.bound_in(
            syntax.scope_of(self.fault.file, self.fault.node)
        )

    def _translator(self, file: File, results: dict[ast.AST, Code], known: dict[str, Was]) -> Translator:
        if self._known is not None:
            self._known.append(known)
        project = self.fault.project
        return Translator(
            file, self.escapes, results, self._call, known, self.translated, project, self.squeezes
        )

    def _differentiated(self, file: File, call: ast.Call) -> ast.expr | None:
        """Or the arguments of a helper that runs the finding's backward pass."""
        helper = following.function_called(self.fault.files, file, call)
        if helper and any(map(training.is_backward, ast.walk(helper[1]))):
            return ast.Tuple([*call.args, *(each.value for each in call.keywords)], ast.Load())
        return training.differentiated(file, call)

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
            self.edits += file.replace(blank.func, f"{spelling.torch_name(file)}.zeros")
            translator.bind(part.value, Was.ARRAY)
        return True

    def _as_number(self, tensor: str) -> str:
        return f"{syntax.atom(tensor)}.item()"


class _SqueezingRoute(_Route):
    squeezes = True
