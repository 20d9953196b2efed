"""Places in a running program, cheap to record, and their syntax, worked out only when it is needed."""

from __future__ import annotations

import ast
import itertools
import linecache
import opcode
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from tapewright.source.document import Document, Spanned, display_path
from tapewright.source.places import NOWHERE, Place, callee_name, last_name
from tapewright.source.reading import UnreadableError, parse

_OPERATIONS = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.AugAssign)
_ITERATING = opcode.opmap["GET_ITER"], opcode.opmap["FOR_ITER"]
DECORATOR = -1


class Position(NamedTuple):
    """One instruction in the user's code."""

    code: CodeType
    offset: int
    """`DECORATOR` for the decorator of the function."""
    line: int
    origins: Mapping[int, tuple[str, int]] | None = None
    """For code that AutoGraph generated: the file and line that each of its lines stands for."""

    @property
    def is_iteration(self) -> bool:
        return self.code.co_code[self.offset] in _ITERATING


@dataclass(eq=False, slots=True)
class Stack:
    """The user's frames of one call stack, outermost first. Equal stacks share one object."""

    frames: tuple[Position, ...]


class Syntax:
    """The documents behind a running program's code objects."""

    def __init__(self, folder: Path | None = None) -> None:
        self.documents: dict[str, Document] = {}
        self._folder = folder or Path.cwd()  # the program may move on to another
        self._by_line: dict[Document, dict[int, list[Spanned]]] = {}
        self._places: dict[tuple[int, int], tuple[CodeType, Place]] = {}
        self._stacks: dict[Stack, Place] = {}
        self._kept: dict[str, str] = {}

    def document(self, filename: str) -> Document:
        if filename not in self.documents:
            text = self._kept.get(filename) or _text_of(filename)
            try:
                tree = parse(text, filename)
            except UnreadableError:  # edited since it was loaded
                tree = ast.Module([], [])
            path = filename if filename.startswith("<") else display_path(filename, self._folder)
            self.documents[filename] = Document(path, text, tree)
        return self.documents[filename]

    def keep_text(self, filename: str) -> None:
        """Of a file that may be gone by the time that it is needed."""
        if filename not in self._kept:
            self._kept[filename] = _text_of(filename)

    def forget_edited(self) -> None:
        """A notebook's kernel outlives edits to the modules that it reloads."""
        for filename, document in list(self.documents.items()):
            if document.cell is None and document.text != _text_of(filename):
                del self.documents[filename]

    def place(self, stack: Stack) -> Place:
        """The innermost place, with its callers."""
        if stack not in self._stacks:
            place = None
            for each in self.frames(stack):
                place = Place(each.document, each.node, place)
            self._stacks[stack] = place or NOWHERE
        return self._stacks[stack]

    def frames(self, stack: Stack) -> list[Place]:
        """One place per running function: comprehensions and generated helpers fold into their owner."""
        places = [self._place(position) for position in stack.frames]
        pairs = itertools.pairwise(places)
        return [outer for outer, inner in pairs if outer.scope is not inner.scope] + places[-1:]

    def _place(self, position: Position) -> Place:
        key = id(position.code), position.offset
        if key not in self._places:
            place = self._executing(position)
            if position.origins is not None:
                place = self._original(place, position.origins)
            self._places[key] = position.code, place
        return self._places[key][1]

    def _executing(self, position: Position) -> Place:
        document = self.document(position.code.co_filename)
        nodes = self._nodes_on(document, position.line)
        is_decorator = position.offset == DECORATOR
        node = _decorator(document, nodes) if is_decorator else _node_at(position, nodes)
        return Place(document, node) if node else self._whole_line(document, position.line)

    def _original(self, generated: Place, origins: Mapping[int, tuple[str, int]]) -> Place:
        """AutoGraph maps whole lines. Within one, the nth operation of a kind is the original's nth."""
        line = generated.node.lineno
        filename, original_line = origins[min(origins, key=lambda known: (known > line, abs(known - line)))]
        whole = self._whole_line(self.document(filename), original_line)
        kind = _kind(generated.node)
        theirs = [node for node in _own_nodes(generated.statement.node) if _kind(node) == kind]
        ours = [node for node in _own_nodes(whole.statement.node) if _kind(node) == kind]
        if kind and len(theirs) == len(ours) and generated.node in theirs:
            return whole.at(ours[theirs.index(generated.node)])
        return whole

    def _whole_line(self, document: Document, line: int) -> Place:
        statements = [node for node in self._nodes_on(document, line) if isinstance(node, ast.stmt)]
        if not statements:  # code with no source, such as a string given to exec
            return Place(document, ast.Pass(lineno=line, col_offset=0, end_lineno=line, end_col_offset=0))
        statement = statements[-1]
        if isinstance(statement, ast.Assign | ast.Return | ast.Expr) and statement.value:
            return Place(document, statement.value)
        return Place(document, statement)

    def _nodes_on(self, document: Document, line: int) -> list[Spanned]:
        """The nodes that touch a line, outer ones first."""
        if document not in self._by_line:
            index = self._by_line[document] = defaultdict(list)
            for node in ast.walk(document.tree):
                if isinstance(node, ast.expr | ast.stmt):
                    for touched in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                        index[touched].append(node)
        return self._by_line[document].get(line, [])


def _decorator(document: Document, nodes: list[Spanned]) -> Spanned | None:
    """A function's code begins at its first. One that is called is likelier than `staticmethod`."""
    listed = (each for node in nodes for each in getattr(document.parents.get(node), "decorator_list", ()))
    return min(listed, key=lambda each: not isinstance(each, ast.Call), default=None)


def _text_of(filename: str) -> str:
    linecache.checkcache(filename)
    return "".join(linecache.getlines(filename))


if sys.version_info >= (3, 11):

    def _node_at(position: Position, nodes: list[Spanned]) -> Spanned | None:
        positions = position.code.co_positions()
        line, end_line, column, end_column = next(itertools.islice(positions, position.offset // 2, None))
        if line is None or end_line is None or column is None or end_column is None:
            return None
        # A method call's instruction starts at the method's name when the call spans lines.
        around = [
            node
            for node in nodes
            if (node.lineno, node.col_offset) <= (line, column)
            and (node.end_lineno or 0, node.end_col_offset or 0) >= (end_line, end_column)
        ]
        return around[-1] if around else None

else:

    def _node_at(position: Position, nodes: list[Spanned]) -> Spanned | None:
        """Python 3.10 keeps no columns; `executing` recovers the node from the bytecode."""
        from types import SimpleNamespace

        import executing

        frame = SimpleNamespace(
            f_code=position.code, f_lasti=position.offset, f_lineno=position.line, f_globals={}
        )
        found = executing.Source.executing(frame).node
        return next((node for node in nodes if found and _outline(node) == _outline(found)), None)

    def _outline(node: Spanned) -> tuple[object, ...]:
        return type(node), node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _own_nodes(statement: Spanned) -> list[Spanned]:
    """The operations of a statement in the order of their ends, without those of nested statements."""
    children = [child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.stmt)]
    parts = [part for child in children for part in ast.walk(child) if isinstance(part, _OPERATIONS)]
    found = [statement, *parts]
    return sorted(found, key=lambda node: (node.end_lineno, node.end_col_offset, -node.col_offset))


def _kind(node: ast.AST) -> str | None:
    """What an operation does, in a form that is the same before and after AutoGraph's rewriting."""
    if isinstance(node, ast.Call):
        name = callee_name(node)
        if name == "converted_call":
            callee = node.args[0]
            if isinstance(callee, ast.Call) and callee_name(callee) == "ld":
                callee = callee.args[0]
            return last_name(callee) or "call"
        is_helper = isinstance(node.func, ast.Attribute) and last_name(node.func.value) == "ag__"
        return None if is_helper else name or "call"
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.AugAssign):
        return type(node.op).__name__
    return type(node).__name__ if isinstance(node, _OPERATIONS) else None
