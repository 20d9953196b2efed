"""Jupyter notebooks as they are saved."""

from __future__ import annotations

import json

from tapewright.source.cells import Cell, CellCode
from tapewright.source.magics import plain_python
from tapewright.source.reading import MAX_SOURCE_BYTES, UnreadableError, parse, refuse_past


def parse_cell(cell: Cell) -> CellCode:
    """The Python in a cell, read without IPython."""
    text = plain_python(cell.source)
    try:
        return CellCode(cell.path, text, parse(text, cell.path), cell.number, origins=cell.origins())
    except UnreadableError as error:
        raise UnreadableError(cell.path, f"cell {cell.number}: {error.reason}") from error


def cells_of(raw: bytes, path: str) -> list[Cell]:
    """The code cells of a notebook in format 4."""
    try:
        notebook = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(path, f"not a notebook: invalid JSON ({error})") from error
    if "python" not in (language := _language(notebook)).lower():
        raise UnreadableError(path, f"a notebook in {language}, not in Python")
    match notebook:
        case {"cells": list(cells)}:
            code = [
                Cell(path, n, _source(cell, n, path)) for n, cell in enumerate(cells, 1) if _is_code(cell)
            ]
            refuse_past(MAX_SOURCE_BYTES, sum(len(cell.source) for cell in code), path)
            return code
    raise UnreadableError(path, "not a notebook in format 4: it has no list of cells")


def _language(notebook: object) -> str:
    """The kernel that ran last wrote `language_info`. A notebook that never ran may only name its kernel."""
    match notebook:
        case {"metadata": {"language_info": {"name": str(language)}}} if language:
            return language
        case {"metadata": {"kernelspec": {"language": str(language)}}} if language:
            return language
    return "python"


def _is_code(cell: object) -> bool:
    return isinstance(cell, dict) and cell.get("cell_type") == "code"


def _source(cell: dict[str, object], number: int, path: str) -> str:
    source = cell.get("source") or ""
    parts = source if isinstance(source, list) else [source]
    if not all(isinstance(part, str) for part in parts):
        raise UnreadableError(path, f"cell {number}: its source is not text")
    return "".join(map(str, parts))
