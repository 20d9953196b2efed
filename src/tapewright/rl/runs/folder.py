"""The files of one run."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any, Literal, TypeAlias

import filelock
import numpy as np

from tapewright.atomic import DRAFTS, replacing, writing
from tapewright.errors import UsageError
from tapewright.rl.common import State, log
from tapewright.rl.runs import migrations
from tapewright.rl.runs.archive import (
    FORMAT,
    DamagedError,
    check_format,
    read_archive,
    reading,
    write_archive,
    write_json,
)
from tapewright.rl.runs.table import Row, read_rows

PathLike: TypeAlias = str | os.PathLike[str]
Which: TypeAlias = Literal["best", "latest"]


@dataclass(frozen=True)
class Record:
    """What a run is. It is `run.json`, which changes only when the run trains on."""

    algorithm: str
    """A stock one's name. For a user's class, that of the one it derives from, or `custom`."""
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
    identity: dict[str, Any] | None = None
    """What a user's environment is made of, and how it behaves."""
    keeps_statistics: bool = False
    """Whether the policy normalises observations in place of the environment's own wrapper."""
    custom_algorithm: str | None = None
    """The name of the user's class."""
    stock_policy: str | None = None
    """For such a run: a stock algorithm that builds the same policy."""
    eval_env: str | None = None
    custom_eval_env: str | None = None
    """As `env` and `custom_env`, for the one that scores, if that is another."""
    init_from: str | None = None
    reopened_at: int = 0
    """The step at which it had last finished, if it has trained on since."""
    format: int = FORMAT

    @property
    def algorithm_name(self) -> str:
        return self.custom_algorithm or self.algorithm


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.metrics_file = self.path / "metrics.csv"
        self._record_file = self.path / "run.json"
        self._result_file = self.path / "result.json"
        self.checkpoints = self.path / "checkpoints"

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
        data = migrations.record(data)
        kinds = {
            "str": str,
            "int": int,
            "bool": bool,
            "str | None": str | None,
            "dict[str, Any] | None": dict | None,
        }
        for field in fields(Record):
            if not isinstance(data.get(field.name, ...), kinds.get(str(field.type), dict)):
                raise DamagedError(self._record_file, f"{field.name} is missing or wrong")
        with reading(self._record_file):
            _require(isinstance(data["settings"].get("env", {}), dict), "settings")
            _require(0 <= data["seed"] < 2**32, "seed")
            if identity := data["identity"]:
                _require(all(isinstance(name, str) for name in identity["layers"]), "identity")
                _require(isinstance(identity["arguments"], dict) and "is_drawn" in identity, "identity")
                np.array(identity["behaviour"] or [], float)
        return Record(**{field.name: data[field.name] for field in fields(Record)})

    def result(self) -> State:
        """How a finished run ended. docs/run-folders.md has the keys."""
        result = self._read_json(self._result_file)
        with reading(self._result_file):
            _require(all(isinstance(result[key], int | float) for key in ("steps", "seconds")), "a count")
            _require(all(isinstance(value, int | float | None) for value in result.values()), "a figure")
        return result

    def metrics(self) -> list[Row]:
        """Every whole row so far. A cell with no value is None."""
        return read_rows(self.metrics_file)

    def policy_file(self, which: Which) -> Path:
        if which not in ("best", "latest"):
            raise UsageError(f"the policy to load must be 'best' or 'latest', not {which!r}")
        return self.path / f"{which}.npz"

    def policy(self, which: Which) -> State:
        """`weights`, the `step` and `score` at which they were saved, and from format 2 on a `witness`."""
        if not (path := self.policy_file(which)).exists():
            raise UsageError(f"{self.path} holds no {which} policy yet")
        policy = read_archive(path)
        with reading(path):
            _require(all(np.isfinite(weight).all() for weight in policy["weights"]), "a weight")
            policy["score"] = float(policy["score"])
        return policy

    def keep_aside(self, file: Path) -> None:
        """Copy a file that is about to lose something, to a name of its own under `superseded/`."""
        names = (self.path / "superseded" / f"{file.stem}-{number}{file.suffix}" for number in count(1))
        copy = next(name for name in names if not name.exists())
        with writing(copy):
            copy.parent.mkdir(exist_ok=True)
            with file.open("rb") as old, replacing(copy) as new:
                shutil.copyfileobj(old, new)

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

    def lengthen(self, record: Record) -> None:
        """Killed half way, it is an unfinished run that has nothing left to do."""
        if self.finished:
            self.keep_aside(self._result_file)
            with writing(self._result_file):
                self._result_file.unlink()
        write_json(self._record_file, {"format": record.format, **asdict(record)})

    def finish(self, result: State) -> None:
        write_json(self._result_file, result)

    def save_policy(self, which: Which, policy: State) -> None:
        write_archive(self.policy_file(which), policy)

    def save_checkpoint(self, step: int, state: State) -> None:
        with writing(self.checkpoints):
            self.checkpoints.mkdir(exist_ok=True)
            write_archive(self.checkpoints / f"{step:012}.npz", state)
            drafts = [*self.path.glob(DRAFTS), *self.checkpoints.glob(DRAFTS)]
            for stale in [*self._checkpoint_files()[2:], *drafts]:
                stale.unlink()

    @property
    def has_checkpoints(self) -> bool:
        """Damaged ones count."""
        return any(self.checkpoints.glob("[0-9]*"))

    def load_checkpoint(self, *, tidies: bool = True) -> State | None:
        """The newest that is whole. Damaged ones are set aside, so that they do not push out good ones."""
        for path in self._checkpoint_files():
            try:
                state = read_archive(path)
            except DamagedError as error:
                log.warning("%s; falling back to the checkpoint before it, or else to the start", error)
                if tidies:
                    with writing(path):
                        path.replace(path.with_suffix(".damaged"))
            else:
                with reading(path):
                    return migrations.checkpoint(state)
        return None

    def _checkpoint_files(self) -> list[Path]:
        return sorted(self.checkpoints.glob("[0-9]*.npz"), reverse=True)

    @staticmethod
    def _read_json(path: Path) -> State:
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise DamagedError(path, error) from None


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")
