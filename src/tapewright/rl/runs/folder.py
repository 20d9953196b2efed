"""The files of one run."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias

import filelock

from tapewright.atomic import DRAFTS, writing
from tapewright.errors import UsageError
from tapewright.rl.common import State, log
from tapewright.rl.runs.archive import (
    FORMAT,
    DamagedError,
    check_format,
    read_archive,
    write_archive,
    write_json,
)

PathLike: TypeAlias = str | os.PathLike[str]
Which: TypeAlias = Literal["best", "latest"]
Row: TypeAlias = dict[str, float | None]


@dataclass(frozen=True)
class Record:
    """What a run is. Written once, as `run.json`."""

    algorithm: str
    env: str
    seed: int
    preset: str
    settings: dict[str, Any]
    custom_env: str | None
    """How the user named their own environment. Only ever shown, never imported."""
    custom_network: str | None
    """Likewise for their network."""
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    versions: dict[str, str]


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.metrics_file = self.path / "metrics.csv"
        self._record_file = self.path / "run.json"
        self._result_file = self.path / "result.json"
        self._checkpoints = self.path / "checkpoints"

    @property
    def started(self) -> bool:
        return self._record_file.exists()

    @property
    def finished(self) -> bool:
        return self._result_file.exists()

    def record(self) -> Record:
        if not self.started:
            problem = "holds no run.json" if self.path.exists() else "does not exist"
            raise UsageError(f"{self.path} is not a run folder: it {problem}")
        data = self._read_json(self._record_file)
        check_format(self._record_file, data.get("format"))
        kinds = {"str": str, "int": int, "str | None": str | None}
        for field in fields(Record):
            if not isinstance(data.get(field.name, ...), kinds.get(str(field.type), dict)):
                raise DamagedError(self._record_file, f"{field.name} is missing or wrong")
        return Record(**{field.name: data[field.name] for field in fields(Record)})

    def result(self) -> State:
        """How a finished run ended: `steps`, `updates`, `seconds` and `best_return`."""
        return self._read_json(self._result_file)

    def metrics(self) -> list[Row]:
        """Every whole row so far. A cell with no value is None."""
        try:
            lines = self.metrics_file.read_text(encoding="utf-8").split("\n")[:-1]
            return [
                {key: float(text) if text else None for key, text in row.items()}
                for row in csv.DictReader(lines)
            ]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, TypeError, csv.Error) as error:
            raise DamagedError(self.metrics_file, error) from None

    def policy(self, which: Which) -> State:
        """`weights`, and the `step` and `score` at which they were saved."""
        if which not in ("best", "latest"):
            raise UsageError(f"the policy to load must be 'best' or 'latest', not {which!r}")
        if not (path := self.path / f"{which}.npz").exists():
            raise UsageError(f"{self.path} holds no {which} policy yet")
        return read_archive(path)

    def require_vacant(self) -> None:
        if self.started:
            raise UsageError(
                f"{self.path} already holds a run: carry it on with --resume, or choose another --out"
            )
        leftovers = {self.path / "lock", *self.path.glob(DRAFTS)}  # of a run that was killed before it began
        if self.path.exists() and (not self.path.is_dir() or set(self.path.iterdir()) - leftovers):
            raise UsageError(f"{self.path} exists and is not an empty folder: choose another --out")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system drops the lock when the process dies, however it dies."""
        lock = filelock.FileLock(self.path / "lock")
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise UsageError(f"another process is training in {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def start(self, record: Record) -> None:
        self.require_vacant()
        write_json(self._record_file, {"format": FORMAT, **asdict(record)})

    def finish(self, result: State) -> None:
        write_json(self._result_file, result)

    def save_policy(self, which: Which, policy: State) -> None:
        write_archive(self.path / f"{which}.npz", policy)

    def save_checkpoint(self, step: int, state: State) -> None:
        with writing(self._checkpoints):
            self._checkpoints.mkdir(exist_ok=True)
            write_archive(self._checkpoints / f"{step:012}.npz", state)
            drafts = [*self.path.glob(DRAFTS), *self._checkpoints.glob(DRAFTS)]
            for stale in [*self._checkpoint_files()[2:], *drafts]:
                stale.unlink()

    def load_checkpoint(self) -> State | None:
        """The newest that is whole. Damaged ones are set aside, so that they do not push out good ones."""
        for path in self._checkpoint_files():
            try:
                return read_archive(path)
            except DamagedError as error:
                log.warning("%s; falling back to the checkpoint before it, or else to the start", error)
                with writing(path):
                    path.replace(path.with_suffix(".damaged"))
        return None

    def _checkpoint_files(self) -> list[Path]:
        return sorted(self._checkpoints.glob("[0-9]*.npz"), reverse=True)

    @staticmethod
    def _read_json(path: Path) -> State:
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise DamagedError(path, error) from None
