"""Checks files one by one. A file that cannot be checked is reported as such, and never stops the rest."""

from __future__ import annotations

import ast
import re
import symtable
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tapewright.check import other_frameworks
from tapewright.check.comments import Comment, comments_of
from tapewright.check.entries import LIBRARIES, TRAINING_CALLS, Exploration
from tapewright.check.judging import Results
from tapewright.findings import NotChecked
from tapewright.interpret.project import Project
from tapewright.settings.comments import MENTION
from tapewright.source import reading
from tapewright.source.document import Document, display_path
from tapewright.source.reading import UnreadableError

_T = TypeVar("_T")
_NOTEBOOK = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat\w*)"\s*:')
_TRAINS = re.compile(rf"\.\s*(?:{'|'.join(TRAINING_CALLS)})(?<!\bre\.compile)\s*\(")
_INDENTED = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?[\r\n])*[ \t]+[^\s#]")


@dataclass
class Checked(Results):
    """One file."""

    not_checked: list[NotChecked] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    was_read: bool = False
    was_explored: bool = False


class Checker:
    def __init__(self, about: frozenset[str] | None = None, callees: frozenset[str] = frozenset()) -> None:
        """With `about`, the files are mere importers, and only what concerns these paths is wanted.

        A call of one of the `callees` is worth following, as one that takes a gradient is.
        """
        self._project, self._checked, self._about, self._callees = Project(), Checked(), about, callees

    def check(self, path: Path, content: bytes | None = None) -> Checked:
        """Check the file, or this content as if it were the file."""
        self._checked = Checked()
        shown, is_notebook, limit = display_path(path), reading.is_notebook(path), reading.size_limit(path)
        try:
            raw = reading.read_bytes(path, limit) if content is None else content
            reading.refuse_past(limit, len(raw), shown)
            if is_notebook or (content is not None and _NOTEBOOK.match(raw) and b'"cells"' in raw):
                self._check_notebook(raw, shown)
            else:
                self._check_python(reading.decode(raw, shown)[0], shown)
            self._checked.was_read = self._about is None
        except UnreadableError as error:
            self._skip(shown, error.reason)
        except RecursionError:
            self._skip(shown, "nested too deeply to follow")
        except MemoryError:
            self._skip(shown, "following it took all the memory")
        return self._checked

    def _check_python(self, text: str, path: str) -> None:
        # Most files of a project have nothing to follow, and only need to be known to parse.
        if (
            self._callees
            or _is_relevant(text)
            or (
                self._about is None
                and (other_frameworks.may_train(text) or MENTION.search(text) or not _compiles(text))
            )
        ):
            document = _document(text, path)
            self._explore(self._project, [document], whole=True)
            document.release()

    def _check_notebook(self, raw: bytes, path: str) -> None:
        # Imported here, since an editor waits for the start of every check of one file.
        from tapewright.source import notebook
        from tapewright.source.writefile import WrittenModule, WrittenModules

        cells, written = notebook.cells_of(raw, path), WrittenModules()
        documents = [document for cell in cells if (document := self._parsed(notebook.parse_cell, cell))]
        for cell in cells:
            written.read(cell, Path(path).parent)
        latest = {file: self._parsed(WrittenModule.parse, each) for file, each in written.latest.items()}
        overwritten = [self._parsed(WrittenModule.parse, each) for each in written.overwritten]
        project = Project(latest) if latest else self._project
        self._explore(project, documents, whole=len(documents) == len(cells))
        for module in filter(None, [*overwritten, *latest.values()]):  # it may be a program of its own
            self._explore(project, [module], whole=True)

    def _parsed(self, parse: Callable[[_T], Document], source: _T) -> Document | None:
        try:
            return parse(source)
        except UnreadableError as error:
            self._skip(error.path, error.reason)
            return None

    def _explore(self, project: Project, documents: list[Document], *, whole: bool) -> None:
        if self._about is None:
            self._checked.comments += [comment for each in documents for comment in comments_of(each)]
            framework, unread = other_frameworks.unread_calls(documents)
            if unread:
                self._checked.sites += unread
                self._skip(documents[0].path, f"it takes gradients with {framework}, which is not read yet")
        if documents and (self._callees or any(_is_relevant(document.text) for document in documents)):
            self._checked.was_explored = True
            exploration = Exploration(
                project, documents, self._checked, whole=whole, about=self._about, callees=self._callees
            )
            if not exploration.complete:
                self._skip(documents[0].path, "followed only in part: it has too many paths")

    def _skip(self, path: str, reason: str) -> None:
        self._checked.not_checked.append(NotChecked(path, reason))


def _is_relevant(text: str) -> bool:
    return bool(_TRAINS.search(text)) or any(library.may_define_one(text) for library in LIBRARIES)


def _compiles(text: str) -> bool:
    """Building the symbol table parses the text in half the time that building a syntax tree takes."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(text, "", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _document(text: str, path: str) -> Document:
    if not _INDENTED.match(text):
        return Document(path, text, reading.parse(text, path))
    # A method that was pasted with its indentation.
    try:
        tree = reading.parse(f"if True:\n{text}", path)
    except UnreadableError:
        tree = reading.parse(text, path)  # for the error with the right line
    return Document(path, text, ast.increment_lineno(tree, -1))
