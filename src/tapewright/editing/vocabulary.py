"""What editing and verifying must know of a framework's names."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tapewright.editing.files import File


@dataclass(frozen=True)
class Vocabulary:
    libraries: frozenset[str]
    """Packages whose functions only give a value, unless a part of their dotted name is among `effects`."""
    effects: frozenset[str]
    harmless_methods: frozenset[str]
    imports: Mapping[str, str]
    """For a name that an edit may begin to use: the statement that binds it."""
    is_indifferent: Callable[[File, ast.AST, set[str]], bool]
    """Whether this use of a value works as well with these new kinds of value as with what it had."""
    conversions: Mapping[str, str]
    """Patterns for the calls by which an edit gives a name's reader back what it had.

    Each is with the kind of value that it does not give back.
    """
    dressing: str
    """A pattern for what the print of a tensor has beyond that of the same array."""
    forward: str
    """The method that runs when a model is called."""
    variable: str
    """The name of the call that makes one."""
    own_calls: tuple[str, ...] = ()
    """Those with an effect that the edits themselves add."""
