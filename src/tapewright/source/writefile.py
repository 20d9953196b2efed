"""The modules that `%%writefile` cells write. The cell is the place to edit, so findings point there."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tapewright.source.cells import Cell, CellCode, Origin
from tapewright.source.document import LINE_END, display_path
from tapewright.source.magics import foreign_magic
from tapewright.source.reading import MAX_SOURCE_BYTES, UnreadableError, decode, parse, read_bytes

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
_APPEND = {"-a", "--append"}


class WrittenModule(NamedTuple):
    file: Path
    text: str
    origins: Sequence[Origin | None]
    cell: Cell
    """The last to write to it."""

    def parse(self) -> CellCode:
        path = display_path(self.file)
        try:
            return CellCode(path, self.text, parse(self.text, path), origins=self.origins)
        except UnreadableError as error:
            reason = f"cell {self.cell.number}, as {self.file.name}: {error.reason}"
            raise UnreadableError(self.cell.path, reason) from error


class WrittenModules:
    def __init__(self) -> None:
        self.latest: dict[Path, WrittenModule] = {}
        self.overwritten: list[WrittenModule] = []

    def read(self, cell: Cell, folder: Path, expand: Callable[[str], str] = str) -> WrittenModule | None:
        """The module as it will be once this cell has run in this folder, if the cell writes one.

        `expand` fills in the notebook's variables.
        """
        magic = foreign_magic(cell.source)
        if magic is None or magic.name not in ("writefile", "file"):
            return None
        words = {"".join(word) for word in _WORD.findall(expand(magic.arguments))}
        name = next(iter(words - _APPEND), "")
        if not name.lower().endswith((".py", ".pyw")) or not name.isprintable():
            return None
        file = Path(os.path.realpath(folder / os.path.expanduser(name)))  # noqa: PTH111  (it never raises)
        text, origins = self._so_far(file) if words & _APPEND else ("", [])
        if file in self.latest and not words & _APPEND:
            self.overwritten.append(self.latest[file])
        # The last line so far is empty, and the cell's first takes its place.
        origins = [*origins[:-1], *cell.origins(magic.line + 1)]
        if (body := "\n".join(magic.body)) and not body.endswith("\n"):
            body, origins = f"{body}\n", [*origins, None]
        self.latest[file] = WrittenModule(file, text + body, origins, cell)
        return self.latest[file]

    def _so_far(self, file: Path) -> tuple[str, Sequence[Origin | None]]:
        if file in self.latest:
            return self.latest[file].text, self.latest[file].origins
        try:
            text, _ = decode(read_bytes(file, MAX_SOURCE_BYTES), str(file))
        except UnreadableError:
            return "", []
        return text, [None] * len(LINE_END.split(text))
