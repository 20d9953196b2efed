"""`metrics.csv`, as training wrote it or as a spreadsheet saved it again. Needs no TensorFlow."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from tapewright.errors import UsageError
from tapewright.rl.runs.archive import DamagedError

Row: TypeAlias = dict[str, float | None]
Cells: TypeAlias = list[str]

_COUNTS = ("step", "episodes", "updates")
_MEASURES = re.compile(r"seconds|mean_return|mean_length|eval_return|(loss|gradient_norm)/.+")
_FIGURES = re.compile(
    r"(eval_)?success_rate|entropy|kl|clip_fraction|explained_variance|mean_q|td_error|saturation|temperature"
)
_GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,'\u2019\s]\d{3})+")
_CUT_NUMBER = re.compile(r"-|-?[\d.]+e[-+]?")
_PLAINLY = "save the numbers without thousands separators, and with one kind of decimal mark"


@dataclass
class Table:
    """One line for each step, in order. Our cells are spelled our way, and the user's as they were."""

    columns: list[str] = field(default_factory=list)
    lines: dict[int, Cells] = field(default_factory=dict)
    decimal_mark: str = "."
    """Of the user's cells."""
    reported: Collection[str] = ()
    """The columns that a callback or an algorithm of the user's writes. They are spelled our way too."""
    whole: bool = True
    """Whether it holds all that the file does. A title, a repeated row and half a last row are left out."""

    def rows(self) -> list[Row]:
        """A column of the user's counts as a metric if it has a name of its own and holds only numbers."""
        rows: list[Row] = [{} for _ in self.lines]
        for index, name in enumerate(self.columns):
            if name and self.columns.count(name) == 1:
                mark = "." if is_ours(name) or name in self.reported else self.decimal_mark
                with suppress(ValueError):
                    values = [_number(cells[index], mark) for cells in self.lines.values()]
                    for row, value in zip(rows, values, strict=True):
                        row[name] = value
        return rows


def is_ours(column: str) -> bool:
    return is_fixed(column) or bool(_FIGURES.fullmatch(column))


def is_fixed(column: str) -> bool:
    """Whether only the loop and the learner may write it."""
    return column in _COUNTS or bool(_MEASURES.fullmatch(column))


def require_column_name(name: object) -> str:
    """A spreadsheet would take one that began with a sign for a formula."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d]([^\x00-\x1f;|]{0,98}\S)?", name):
        raise UsageError(f"a metric's name must be one short line that begins with a letter, not {name!r}")
    if is_fixed(name.lower().replace(" ", "_")):
        raise UsageError(f"the metric {name} is tapewright's own: choose another name")
    return name


def spell(value: float | None) -> str:
    return "" if value is None else f"{value:.12g}"


def encode(lines: Iterable[Cells]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue().encode(errors="surrogateescape")


def read_rows(path: Path) -> list[Row]:
    """Every whole row so far, in order of step. A cell with no value is None."""
    return read_table(path).rows()


def read_table(path: Path, reported: Collection[str] = ()) -> Table:
    """Refuses what could be read in two ways. A missing file is an empty table."""
    try:
        data = path.read_bytes()
        # The escapes carry notes that are in some legacy encoding through unchanged.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
        return _parse(io.StringIO(text, None).readlines(), reported)
    except FileNotFoundError:
        return Table()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise DamagedError(path, error) from None


def _parse(text: list[str], reported: Collection[str]) -> Table:
    if len(text) < 2 and "step".startswith("".join(text)[:4]):  # no more than a header, or a part of one
        return Table()
    start, separator = _find_header(text)
    (_, header), *records = _split(text, start, separator)
    table = Table(_columns(header), reported=reported, whole=not "".join(text[:start]).strip())
    ours = {index: name for index, name in enumerate(table.columns) if is_ours(name) or name in reported}
    if twice := [name for name, count in Counter(ours.values()).items() if count > 1]:
        raise ValueError(f"two columns are named {twice[0]}: rename or delete one")
    if records and not text[-1].endswith("\n") and _ends_in_half_a_row(records, max(ours) + 1):
        records, table.whole = records[:-1], False

    lines = {number: _fitted(cells, len(header), number) for number, cells in records}
    table.decimal_mark = _decimal_mark(
        [cells[i].strip() for cells in lines.values() for i in ours], separator
    )
    for number, cells in lines.items():
        for index, name in ours.items():
            cells[index] = spell(_value(cells[index].strip(), name, table.decimal_mark, number))
        step = int(float(cells[table.columns.index("step")]))
        earlier = table.lines.setdefault(step, cells)
        if any(earlier[index] != cells[index] for index in ours):
            raise ValueError(f"line {number} repeats step {step} with other values: delete one of the two")
        table.whole &= earlier is cells
    table.lines = dict(sorted(table.lines.items()))
    return table


def _find_header(text: list[str]) -> tuple[int, str]:
    """The first line that has a cell `step`, and the separator that makes it one."""
    for start, line in enumerate(text):
        for separator in ",;\t|":
            if "step" in (cell.strip().strip('"').lower() for cell in line.split(separator)):
                return start, separator
    raise ValueError("it has no column named step, between commas, semicolons or tabs")


def _columns(header: Cells) -> list[str]:
    """A heading that was tidied to `Mean Return` is still ours, unless it stands beside `mean_return`."""
    names = [name.strip() for name in header]
    plain = [name.lower().replace(" ", "_") for name in names]
    return [
        ours if is_ours(ours) and not is_ours(name) and ours not in names else name
        for name, ours in zip(names, plain, strict=True)
    ]


def _split(text: list[str], start: int, separator: str) -> list[tuple[int, Cells]]:
    """The rows that are not blank, with their line numbers."""
    reader = csv.reader(text[start:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return [(start + reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise ValueError(f"line {start + reader.line_num}: {error}; is a quote left open?") from None


def _ends_in_half_a_row(records: list[tuple[int, Cells]], width: int) -> bool:
    """A killed run leaves one short row. A program that trims empty cells leaves others too."""
    *earlier, last = (cells for _, cells in records)
    if len(last) < width:
        return all(len(cells) >= width for cells in earlier)
    return len(last) == width and bool(_CUT_NUMBER.fullmatch(last[-1]))


def _fitted(cells: Cells, width: int, line: int) -> Cells:
    if "".join(cells[width:]).strip():
        raise ValueError(f"line {line} has {len(cells)} cells, but the header names only {width}")
    return cells[:width] + [""] * (width - len(cells))


def _decimal_mark(cells: Cells, separator: str) -> str:
    """1,234 may be a thousand or about one, so only a number such as 0,5 tells which mark the file uses."""
    marked = [cell for cell in cells if re.fullmatch(r"[-+\u2212]?\d*[.,]\d+([eE][-+]?\d+)?", cell)]
    telling = next((cell for cell in marked if not _GROUPED.fullmatch(cell)), None)
    if telling is None and marked and separator != ",":
        raise ValueError(f"{marked[0]!r} may have a decimal mark or a thousands separator: {_PLAINLY}")
    return "," if telling and "," in telling else "."


def _value(cell: str, column: str, mark: str, line: int) -> float | None:
    found = f"line {line} has {cell!r} as its {column}"
    try:
        value = _number(cell, mark)
    except ValueError:
        numeric = re.fullmatch(r"[-+]?\d[\d.,'\u2019\seE+-]*", cell)
        advice = (
            _PLAINLY if numeric else "only a number can stand there, and notes need a column of their own"
        )
        raise ValueError(f"{found}: {advice}") from None
    if column in _COUNTS and _GROUPED.fullmatch(cell):  # 4.000 is not 4
        raise ValueError(f"{found}: {_PLAINLY}")
    if column == "step" and not (value is not None and value.is_integer() and 0 <= value < 2**53):
        raise ValueError(f"{found}: every row needs a whole number there")
    return value


def _number(cell: str, mark: str) -> float | None:
    if mark != "." and "." in cell:
        raise ValueError(cell)
    return float(cell.replace(mark, ".").replace("\N{MINUS SIGN}", "-")) if cell.strip() else None
