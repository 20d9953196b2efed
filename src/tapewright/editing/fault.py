"""A finding, placed in the syntax trees of the files as they now stand."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property

from tapewright.editing import syntax
from tapewright.editing.effects import Effects
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.editing.patch import Patch
from tapewright.findings import Finding
from tapewright.source.document import Spanned

Part = tuple[File, Spanned]


@dataclass(frozen=True)
class Fault:
    finding: Finding
    file: File
    node: Spanned
    story: tuple[Part, ...]
    """The place of the finding, and then its related places."""
    files: tuple[File, ...]
    """The files that the story touches, and the script."""
    patch: Patch
    stalled_losses: tuple[float, ...]
    """Those for which a gradient was zero, or only noise."""

    @classmethod
    def of(cls, finding: Finding, patch: Patch, main: str, stalled_losses: tuple[float, ...]) -> Fault:
        spans = [finding.location, *(step.location for step in finding.related)]
        story = [(patch.file(span.path), syntax.node_at(patch.file(span.path), span)) for span in spans]
        files = dict.fromkeys([*(file for file, _ in story), patch.file(main)])
        return cls(finding, *story[0], tuple(story), tuple(files), patch, stalled_losses)

    @property
    def statement(self) -> ast.stmt:
        return self.file.statement(self.node)

    @cached_property
    def project(self) -> list[File]:
        """Its files, and the others that import them or that they import."""
        return self.patch.around(*self.files)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.project, self.patch.vocabulary)

    def says(self, words: str) -> bool:
        return words in self.finding.message or words in self.finding.label

    def function(self, name: ast.expr) -> tuple[File, ast.FunctionDef] | None:
        """The user's function of that name, if there is exactly one."""
        found = [
            (file, node)
            for file in self.files
            for node in file.parents
            if isinstance(node, ast.FunctionDef) and node.name == syntax.last_name(name)
        ]
        return found[0] if len(found) == 1 else None

    def proposal(
        self,
        summary: str,
        edits: list[Edit],
        change: Change = Change.NONE,
        *,
        changes_variables: bool = False,
        is_fallback: bool = False,
    ) -> Proposal:
        if not edits:
            raise NoEditError
        return Proposal(
            f"{self.finding.rule}: {summary}", tuple(edits), change, changes_variables, is_fallback
        )
