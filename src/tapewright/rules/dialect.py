"""What the diagnosis of a recorded or an interpreted call must be told of its framework."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from tapewright.graph import Op
from tapewright.rules.phrases import Phrases
from tapewright.source.document import Document
from tapewright.source.places import Place


class Dialect(Protocol):
    phrases: Phrases
    kinds: Mapping[str, Op]
    """By the names under which its operations are recorded."""
    functions: Mapping[str, str]
    """Likewise, for `Node.function`."""
    stop_shows_intent: bool
    """Its way to stop a gradient has no other use, so whoever writes it means just that."""

    def gradient_calls(self, document: Document) -> list[Place]:
        """The calls that take a gradient, going by their syntax alone."""

    def arguments(self, call: Place) -> tuple[Place | None, Place | None]:
        """The target and the sources of such a call, where the user wrote them out."""
