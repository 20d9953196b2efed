"""A notebook in a trial: patched text in place of its file, and the way from running code to its lines."""

from __future__ import annotations

from collections.abc import Callable

from tapewright import runner
from tapewright.editing.notebooks import first_lines
from tapewright.source.cells import Cell, CellCode
from tapewright.source.document import display_path
from tapewright.source.notebook import cells_of


class StagedNotebook(runner.Notebook):
    def __init__(self, path: str, patched: Callable[[str], str | None]) -> None:
        """`patched` gives the JSON that stands in for a notebook, such as one that `%run` names."""
        self._patched = patched
        self._first_lines: dict[str, dict[int, int]] = {}
        super().__init__(path)

    def run(self) -> None:
        shell = self._shell_class
        shell.system = shell.system_raw  # a sandbox may give `!ls` no terminal
        super().run()

    def place(self, filename: str, line: int) -> tuple[str, int]:
        """Of a line that was compiled from a cell: its notebook, and its line in that `NotebookFile`."""
        match self.documents.get(filename):
            case CellCode(cell=int(), origins=origins) if origin := origins[min(line, len(origins)) - 1]:
                cell = origin.cell
                return cell.path, self._first_lines[cell.path][cell.number] + origin.line - 1
        return filename, line

    def _read_cells(self, path: str) -> list[Cell]:
        shown = display_path(path, self._start)
        text = self._patched(shown)
        cells = super()._read_cells(path) if text is None else cells_of(text.encode(), shown)
        self._first_lines[shown] = first_lines(cells)
        return cells
