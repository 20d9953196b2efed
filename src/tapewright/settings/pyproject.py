"""`[tool.tapewright]`, from the nearest pyproject.toml that has it."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tapewright.errors import UsageError, unknown_name
from tapewright.rules import ALL_RULES, rule_named
from tapewright.settings.patterns import Patterns

_KEYS = ("select", "ignore", "per-file-ignores", "exclude", "strict")


class Settings(NamedTuple):
    select: frozenset[str] = frozenset(ALL_RULES)
    ignore: frozenset[str] = frozenset()
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...] = ()
    exclude: Patterns | None = None
    strict: bool = False

    def excludes(self, path: Path, *, folder: bool = False) -> bool:
        return bool(self.exclude and self.exclude.cover(path, folder=folder))

    def ignores_in(self, path: Path, rule: str) -> bool:
        return any(rule in rules and files.cover(path) for files, rules in self.per_file_ignores)


class SettingsFinder:
    """Finds the settings that govern a folder, and reads each pyproject.toml once."""

    def __init__(self) -> None:
        self._found: dict[Path, Settings] = {}

    def for_folder(self, folder: Path) -> Settings:
        if folder not in self._found:
            own = _read(folder / "pyproject.toml")
            self._found[folder] = own or (
                Settings() if folder.parent == folder else self.for_folder(folder.parent)
            )
        return self._found[folder]


def rule_names(names: Iterable[str]) -> frozenset[str]:
    """The names, checked. Each item may hold several, with commas between."""
    return frozenset(rule_named(name).name for item in names for name in item.replace(",", " ").split())


def _read(file: Path) -> Settings | None:
    try:
        raw = file.read_bytes()
    except OSError:
        return None
    if b"tapewright" not in raw:  # other tools' settings are not ours to judge
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        tools = tomllib.loads(raw.decode("utf-8-sig")).get("tool")
        table = tools.get("tapewright") if isinstance(tools, dict) else None
        return None if table is None else _parse(_table(table, "tool.tapewright"), file.parent)
    except (UsageError, ValueError) as error:  # bad TOML, bad UTF-8 and bad patterns are all ValueErrors
        raise UsageError(f"{file}: {error}") from error


def _parse(table: dict[str, Any], root: Path) -> Settings:
    for key in table:
        if key not in _KEYS:
            raise UsageError(unknown_name("[tool.tapewright] setting", key, _KEYS))
    per_file = _table(table.get("per-file-ignores", {}), "per-file-ignores")
    exclude = _strings(table.get("exclude", []), "exclude")
    if not isinstance(strict := table.get("strict", False), bool):
        raise UsageError(f"`strict` must be true or false, not {strict!r}")
    return Settings(
        strict=strict,
        select=rule_names(_strings(table.get("select", list(ALL_RULES)), "select")),
        ignore=rule_names(_strings(table.get("ignore", []), "ignore")),
        per_file_ignores=tuple(
            (Patterns(root, [files]), rule_names(_strings(rules, files))) for files, rules in per_file.items()
        ),
        exclude=Patterns(root, exclude) if exclude else None,
    )


def _table(value: object, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table, not {value!r}")
    return value


def _strings(value: object, key: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f"`{key}` must be a list of strings, not {value!r}")
    return value
