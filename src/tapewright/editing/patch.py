"""The user's files with edits applied in memory, as a diff, and at last on disk."""

from __future__ import annotations

import ast
import difflib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from tapewright.atomic import replacing
from tapewright.editing import syntax
from tapewright.editing.files import Edit, File, NoEditError, Proposal
from tapewright.editing.project import Project, read_file
from tapewright.editing.vocabulary import Vocabulary
from tapewright.errors import UsageError
from tapewright.source.reading import is_notebook

_WITHOUT_EFFECTS = ("math", "numpy", "statistics")
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_AWKWARD = re.compile(rb'[\x00-\x1f"\\]')


@dataclass(frozen=True)
class Patch:
    vocabulary: Vocabulary
    originals: dict[str, File] = field(default_factory=dict)
    """Each file as it was first read. Shared by all the patches of one search."""
    changed: dict[str, File] = field(default_factory=dict)
    proposals: tuple[Proposal, ...] = ()
    project: Project = field(default_factory=Project)

    @property
    def texts(self) -> dict[str, str]:
        return {path: file.content for path, file in self.changed.items()}

    def file(self, path: str) -> File:
        if path not in self.originals:
            self.originals[path] = read_file(path)
        return self.changed.get(path) or self.originals[path]

    def around(self, *files: File) -> list[File]:
        """These files, and the project's others that have to do with them, as the patch leaves them."""
        own = {Path(file.path).resolve(): file for file in files}
        others = dict.fromkeys(other for file in files for other in self.project.around(file.path))
        known = {Path(path).resolve(): self.file(path) for path in self.originals} | own
        current = (known.get(Path(other.path).resolve(), other) for other in others)
        return list(dict.fromkeys([*files, *current]))

    def extended(self, proposals: Iterable[Proposal]) -> Patch:
        """A proposal that collides with an earlier one is left out: its finding will come up again."""
        taken: list[Proposal] = []
        edits: list[Edit] = []
        for proposal in proposals:
            together = [*edits, *proposal.edits]
            collides = any(edit.overlaps(other) for edit in proposal.edits for other in together)
            if not collides and not set(proposal.edits) <= set(edits):
                taken.append(proposal)
                edits = together
        changed = dict(self.changed)
        for path in {edit.path for edit in edits}:
            file = self.file(path).applied(edit for edit in edits if edit.path == path)
            changed[path] = file.applied(_import_edits(self.file(path), file, self.vocabulary))
        return replace(self, changed=changed, proposals=(*self.proposals, *taken))

    def diff(self) -> Iterator[bytes]:
        """Lines of a unified diff, each in the file's encoding and with the line end that it has there."""
        for path, file in sorted(self.changed.items()):
            before, after = (
                _LINE.findall(f.content.encode(f.encoding)) for f in (self.originals[path], file)
            )
            name = _as_patch_reads_it(os.fsencode(path))
            for line in difflib.diff_bytes(difflib.unified_diff, before, after, name, name):
                yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

    def write(self) -> None:
        """Every file is drafted before any is replaced, so that a failure leaves them all as they were."""
        with ExitStack() as drafts:
            for path, file in self.changed.items():
                if read_file(path).content != self.originals[path].content:
                    raise UsageError(f"{path} changed while the patch was being tried; nothing was written")
                stream = drafts.enter_context(replacing(Path(path)))
                stream.write(file.content.encode(file.encoding))
                stream.flush()


def _as_patch_reads_it(name: bytes) -> bytes:
    """A name ends at its first space, unless a tab follows it. Stranger ones are quoted, as in C."""
    if not _AWKWARD.search(name) and name == name.strip():
        return name + b"\t" * (b" " in name)
    return b'"' + _AWKWARD.sub(lambda found: b"\\%03o" % found[0][0], name) + b'"'


def _import_edits(before: File, after: File, vocabulary: Vocabulary) -> list[Edit]:
    """Import what the edits began to use, and drop a plain import whose last use they removed."""
    used_before, used = syntax.names(before.tree), syntax.names(after.tree)
    found = [node for node in after.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    edits = []
    for statement in [] if is_notebook(after.path) else found:  # its next cell may not be written yet
        bound = {alias.asname or alias.name for alias in statement.names}
        is_plain = isinstance(statement, ast.Import) and statement.names[0].name in _WITHOUT_EFFECTS
        if is_plain and bound <= used_before - used:
            edits += after.remove(statement)
    for name in sorted(vocabulary.imports.keys() & (used - used_before - set(syntax.imports(after)))):
        first_use = min(read.lineno for read in syntax.reads(after.tree, name))
        ahead = [statement for statement in found if statement.lineno < first_use] or found
        plain = [statement for statement in ahead if isinstance(statement, ast.Import)] or ahead
        if not plain:
            raise NoEditError
        edits += after.insert_after(plain[-1], vocabulary.imports[name])
    return edits
