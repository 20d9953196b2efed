"""`# tapewright: ignore[...]` comments, and attempts at them."""

from __future__ import annotations

import contextlib
import io
import re
import tokenize
from collections.abc import Iterator
from typing import NamedTuple

MENTION = re.compile(r"#\s*tapewright\b", re.IGNORECASE)

_IGNORE = re.compile(r"#\s*tapewright:\s*ignore(?:\s*\[(?P<rules>[^\]]*)\]|(?![\w-]|\s*\[))")


class Mark(NamedTuple):
    """The part of a comment that starts with `# tapewright`."""

    line: int
    column: int
    """In characters, from 0."""
    text: str
    rules: list[str] | None
    """None for every rule. What is not written as it should be silences none."""
    rest: str | None
    """What follows a well-formed mark. None for any other."""
    is_quoted: bool
    """It stands in a line that is all comment, after a sentence or after code that is switched off."""

    def silences(self, rule: str) -> bool:
        return self.rules is None or rule in self.rules


def marks_in(lines: str) -> Iterator[Mark]:
    """In real comments, not in look-alikes in strings. Lines end with LF."""
    for comment in _comments(lines) if MENTION.search(lines) else ():
        (line, column), text = comment.start, comment.string
        for start in (mention.start() for mention in MENTION.finditer(text)):
            is_quoted = start > 0 and not comment.line[:column].strip()
            if found := _IGNORE.match(text, start):
                rules = None if found["rules"] is None else found["rules"].replace(",", " ").split()
                yield Mark(line - 1, column + start, found[0], rules, text[found.end() :], is_quoted)
            else:
                own = "#" + text[start + 1 :].partition("#")[0].rstrip()
                yield Mark(line - 1, column + start, own, [], None, is_quoted)


def _comments(lines: str) -> Iterator[tokenize.TokenInfo]:
    # The lines may start or end in mid-statement. Open brackets make indentation and stray closers harmless.
    tokens = tokenize.generate_tokens(io.StringIO(f"{'(' * 20}\n{lines}\n").readline)
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        yield from (token for token in tokens if token.type == tokenize.COMMENT)
