"""A finding, placed in the syntax trees of the files as they now stand."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property

from tapewright.findings import Finding
from tapewright.fix import syntax
from tapewright.fix.editing import Change, Edit, File, NoEditError, Proposal
from tapewright.fix.effects import Effects
from tapewright.fix.patch import Patch
from tapewright.fix.trials.outcome import Outcome
from tapewright.source.document import Spanned

_NOISE = 1e-4

Place = tuple[File, Spanned]


@dataclass(frozen=True)
class Fault:
    finding: Finding
    file: File
    node: Spanned
    story: tuple[Place, ...]
    """The place of the finding, and then its related places."""
    files: tuple[File, ...]
    """The files that the story touches, and the script."""
    patch: Patch
    stalled_losses: tuple[float, ...]
    """Those for which a gradient was zero, or only noise."""

    @classmethod
    def of(cls, finding: Finding, patch: Patch, outcome: Outcome) -> Fault:
        spans = [finding.location, *(step.location for step in finding.related)]
        story = [(patch.file(span.path), syntax.node_at(patch.file(span.path), span)) for span in spans]
        files = dict.fromkeys([*(file for file, _ in story), patch.file(outcome.main)])
        stalled = [m for m in outcome.measures if any(n is not None and n < _NOISE for n in m.norms)]
        losses = tuple(measure.loss for measure in stalled if measure.loss is not None)
        return cls(finding, *story[0], tuple(story), tuple(files), patch, losses)

    @property
    def statement(self) -> ast.stmt:
        return self.file.statement(self.node)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.patch.around(*self.files))

    def function(self, name: ast.expr) -> tuple[File, ast.FunctionDef] | None:
        """The user's function of that name, if there is exactly one."""
        found = [
            (file, node)
            for file in self.files
            for node in file.parents
            if isinstance(node, ast.FunctionDef) and node.name == syntax.last_name(name)
        ]
        return found[0] if len(found) == 1 else None

    def gradient_call(self) -> tuple[File, ast.Call]:
        for file, node in reversed(self.story):
            for call in syntax.calls(node):
                if syntax.is_gradient_call(call):
                    return file, call
        raise NoEditError  # Keras takes this gradient, inside `fit`

    def tape(self) -> tuple[File, ast.With, str]:
        """The `with` statement that recorded for the gradient call, and its name for the tape."""
        file, call = self.gradient_call()
        name = ast.unparse(call.func).rpartition(".")[0]
        for statement in reversed(list(syntax.statements(syntax.scope_of(file, call)))):
            if isinstance(statement, ast.With) and statement.lineno <= call.lineno:
                bound = [item.optional_vars or item.context_expr for item in statement.items]
                if name in map(ast.unparse, bound):
                    return file, statement, name
        raise NoEditError

    def proposal(self, summary: str, edits: list[Edit], change: Change = Change.NONE) -> Proposal:
        if not edits:
            raise NoEditError
        return Proposal(f"{self.finding.rule}: {summary}", tuple(edits), change)
