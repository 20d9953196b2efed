"""IPython's additions to Python, as far as they can be read without running IPython."""

from __future__ import annotations

import re
from typing import NamedTuple

from tapewright.source.cells import PROMPT
from tapewright.source.document import LINE_END

# Cell magics whose body is Python that runs in the notebook's own namespace.
_PYTHON_CELL_MAGICS = {"capture", "debug", "prun", "tapewright", "time", "timeit"}
_CELL_MAGIC = re.compile(r"%%(\w+)(.*)")
_INDENT = re.compile(r"([ \t]*)[^\s#]")
_TIMED = re.compile(r"%time\s+(?:--\S+\s+)*")
_ESCAPE = re.compile(r"""[!%?/,;]|[^#"']*\?\s*$|(?:pip|conda|cd|ls|mkdir) +(?:[\w~]|\.\.)""")
_CAPTURED = re.compile(r"""(?:[\w\s.,:*]|\[[^\]=]*\]|\([^)="']*\))+=\s*(?=[!%])""")
# The magics that take arguments. Alone in a cell, they need no percent sign.
_AUTOMAGIC = re.compile(
    r"(?:alias|autoreload|cat|cd|conda|config|cp|env|history|load|load_ext|ls|mamba|matplotlib|mkdir|mv|pip"
    r"|precision|prun|pushd|pylab|reload_ext|reset|rm|rmdir|run|set_env|store|sx|system|tensorboard|time"
    r"|timeit|uv|who|whos|xmode) +(?![-+*/]?=|[ ,(])"
)
_LEXEME = re.compile(r"""\\.|\"\"\"|'''|["'#()\[\]{}]""")


class CellMagic(NamedTuple):
    name: str
    arguments: str
    line: int
    body: list[str]


def foreign_magic(source: str) -> CellMagic | None:
    """The cell magic that takes this cell's text for something other than the notebook's own Python."""
    return _cell_magic(_unwrapped(source))


def plain_python(source: str) -> str:
    """A cell with `pass` for each magic and shell line. What is Python stays on its line."""
    lines = _unwrapped(source)
    if _cell_magic(lines):
        return "\n" * (len(lines) - 1)
    is_one_line = sum(bool(line.strip()) for line in lines) == 1
    statement = _OpenStatement()
    in_escape = False
    for index, line in enumerate(lines):
        if in_escape:
            lines[index] = ""
        elif not statement.is_open:
            code = f"%{line}" if is_one_line and _AUTOMAGIC.match(line) else line.lstrip()
            lines[index] = line.removesuffix(line.lstrip()) + _without_escape(code)
        in_escape = line.endswith("\\") and not lines[index].endswith("\\")
        statement.read(lines[index])
    return "\n".join(lines)


def _unwrapped(source: str) -> list[str]:
    """The lines without their common indent, their prompts, and headers such as `%%time`."""
    lines = _tidied(LINE_END.split(source))
    while (magic := _cell_magic(lines)) and magic.name in _PYTHON_CELL_MAGICS:
        lines = [""] * magic.line + _tidied(magic.body)
    return lines


def _tidied(lines: list[str]) -> list[str]:
    if first := next(filter(None, map(_INDENT.match, lines)), None):
        lines = [line.removeprefix(first[1]) for line in lines]
        if PROMPT.match(first.string.lstrip()):
            lines = [line[prompt.end() :] if (prompt := PROMPT.match(line)) else line for line in lines]
    return lines


def _cell_magic(lines: list[str]) -> CellMagic | None:
    number, first = next(((n, line) for n, line in enumerate(lines, 1) if line.strip()), (0, ""))
    header = _CELL_MAGIC.match(first)
    return CellMagic(header[1], header[2], number, lines[number:]) if header else None


def _without_escape(code: str) -> str:
    if timed := _TIMED.match(code):
        return _without_escape(code[timed.end() :]) or "pass"
    if captured := _CAPTURED.match(code):
        value = _without_escape(code[captured.end() :])
        return captured[0] + ("..." if value == "pass" else value)
    return "pass" if _ESCAPE.match(code) else code


class _OpenStatement:
    """Tells whether a line continues a statement, where a leading `%` or `!=` is ordinary Python."""

    def __init__(self) -> None:
        self._depth = 0
        self._quote = ""
        self.is_open = False

    def read(self, line: str) -> None:
        continued = line.endswith("\\")
        for lexeme in _LEXEME.findall(line):
            if self._quote:
                self._quote = "" if lexeme.startswith(self._quote) else self._quote
            elif lexeme == "#":
                continued = False
                break
            elif lexeme[0] in "\"'":
                self._quote = lexeme
            else:
                self._depth += (lexeme in "([{") - (lexeme in ")]}")
        if len(self._quote) == 1 and not continued:
            self._quote = ""
        self.is_open = bool(self._quote) or self._depth > 0 or continued
