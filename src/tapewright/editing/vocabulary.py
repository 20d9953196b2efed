"""What editing and verifying must know of a framework's names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    libraries: frozenset[str]
    """Packages whose functions only give a value, unless a part of their dotted name is among `effects`."""
    effects: frozenset[str]
    harmless_methods: frozenset[str]
    imports: Mapping[str, str]
    """For a name that an edit may begin to use: the statement that binds it."""
    take_variables: tuple[str, ...]
    """The starts of dotted names that treat a variable as they treat an array."""
    take_tensors: tuple[str, ...]
    dressing: str
    """A pattern for what the print of a tensor has beyond that of the same array."""
