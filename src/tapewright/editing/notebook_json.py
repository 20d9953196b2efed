"""Puts new source into a saved notebook, and leaves every other character of its JSON as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECODER = json.JSONDecoder()


def with_sources(saved: str, sources: Mapping[int, str]) -> str:
    """`saved` is a valid notebook, and `sources` has the new text of some cells, by their numbers."""
    cells = _items(saved, _member(saved, saved.index("{"), "cells").start)
    is_ascii = saved.isascii()
    for number in sorted(sources, reverse=True):
        span = _member(saved, cells[number - 1].start, "source")
        saved = saved[: span.start] + _like(saved[span], sources[number], is_ascii) + saved[span.stop :]
    return saved


def _like(old: str, source: str, is_ascii: bool) -> str:
    """The JSON for a source, in the form that the old one had: one string, or a list of lines."""
    if old.startswith('"'):
        return json.dumps(source, ensure_ascii=is_ascii)
    items = _items(old, 0)
    spelled = {json.loads(old[item]): old[item] for item in items}  # Colab, for one, escapes `<`
    opening, closing = old[: items[0].start], old[items[-1].stop :]
    comma = old[items[0].stop : items[1].start] if items[1:] else f",{opening[1:]}"
    lines = [spelled.get(line) or json.dumps(line, ensure_ascii=is_ascii) for line in _LINE.findall(source)]
    return opening + comma.join(lines) + closing if lines else "[]"


def _member(text: str, start: int, key: str) -> slice:
    items = _items(text, start)
    return {json.loads(text[name]): value for name, value in zip(items[::2], items[1::2], strict=True)}[key]


def _items(text: str, start: int) -> list[slice]:
    """Where the items are of the array that opens at `start`. An object's are its keys and values in turn."""
    items, end = [], start + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        _, end = _DECODER.raw_decode(text, gap.end())
        items.append(slice(gap.end(), end))
    return items
