"""Writes each row of metrics to the CSV file and to TensorBoard."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable

import tensorflow as tf

from tapewright.atomic import replacing, writing
from tapewright.errors import UsageError
from tapewright.rl.common import log
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.runs.table import Row, Table, encode, is_ours, read_table, spell


class MetricsWriter:
    """Opens at `step`. Later rows, which a killed run wrote after its last checkpoint, are set aside.

    `names` are the run's columns so far, and a row may bring more. Keras numbers unnamed layers afresh in
    each process, so the layers' columns go by their order. If `names` is None, the first row settles those.
    """

    def __init__(self, folder: RunFolder, step: int, names: list[str] | None) -> None:
        self.names = names and list(names)
        self._folder, self._file = folder, folder.metrics_file
        table = read_table(self._file, names or ())
        if any(later > step for later in table.lines):
            table.lines = {at: cells for at, cells in table.lines.items() if at <= step}
            table.whole = False
        # Our own networks name every layer, so theirs are the same in each process.
        renumbered = names is None and table.lines and folder.record().custom_network
        self._earlier_names = table.columns if renumbered else []
        self._replace(table)
        self._blanks: list[str] = []
        self._stamp: tuple[int, int] | None = None

        # The events only mirror the CSV file, so they are written anew from it.
        self._events_file = folder.path / "tensorboard" / f"events.out.tfevents.{time.time_ns()}"
        with writing(self._events_file):
            self._events_file.parent.mkdir(exist_ok=True)
            for old in self._events_file.parent.glob("events.out.tfevents.*"):
                old.unlink()
        self._events: tf.io.TFRecordWriter | None = None
        self._mirror(table.rows(), opening=True)

    def write(self, row: Row) -> None:
        layers = _of_layers(row)
        known = _match(layers, self._earlier_names) if self.names is None else _of_layers(self.names)
        if len(layers) != len(known):
            raise UsageError(
                f"this run had {len(known)} layers and now has {len(layers)}: is the network the same?"
            )
        renamed, self.names = dict(zip(layers, known, strict=True)), self.names or []
        row = {renamed.get(name, name): value for name, value in row.items()}
        if new := [name for name in row if name not in self.names]:
            self.names, self._stamp = self.names + new, None
        with writing(self._file):
            if not self._file.exists() or self._stamp != self._current_stamp():
                # The columns are new, or a spreadsheet has saved the file since the last row.
                table = _arranged(read_table(self._file, self.names), self.names)
                self._replace(table)
                self._blanks = [""] * (len(table.columns) - len(self.names))
            with self._file.open("ab") as file:
                file.write(encode([[*(spell(row.get(name)) for name in self.names), *self._blanks]]))
                file.flush()
                os.fsync(file.fileno())  # a checkpoint must never be ahead of the rows
            self._stamp = self._current_stamp()
        self._mirror([row])

    def close(self) -> None:
        self._events = None  # every event has been flushed, and dropping the writer closes its file

    def _current_stamp(self) -> tuple[int, int]:
        status = self._file.stat()
        return status.st_size, status.st_mtime_ns

    def _replace(self, table: Table) -> None:
        if not table.whole:
            self._folder.keep_aside(self._file)
        with replacing(self._file) as file:
            file.write(encode([table.columns, *table.lines.values()] if table.columns else []))

    def _mirror(self, rows: list[Row], opening: bool = False) -> None:
        events = [tf.compat.v1.Event(wall_time=time.time(), file_version="brain.Event:2")] * opening
        try:
            if opening:
                self._events = tf.io.TFRecordWriter(str(self._events_file))
            if self._events is not None:
                for event in (*events, *(_event(row, self.names or []) for row in rows)):
                    self._events.write(event.SerializeToString())
                self._events.flush()
        except tf.errors.OpError as error:
            log.warning("no more TensorBoard events are written: %s", error.message)
            self._events = None


def _event(row: Row, names: list[str]) -> tf.compat.v1.Event:
    event = tf.compat.v1.Event(wall_time=time.time(), step=int(row.get("step") or 0))
    for name, value in row.items():
        if name != "step" and (is_ours(name) or name in names) and value is not None:
            event.summary.value.add(tag=name, simple_value=value)
    return event


def _of_layers(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith("gradient_norm/")]


def _arranged(table: Table, names: list[str]) -> Table:
    """The run's columns first, blank where one was deleted, and then all the others."""
    others = [
        index
        for index, name in enumerate(table.columns)
        if name not in names and (table.lines or not is_ours(name))
    ]
    order = [table.columns.index(name) if name in table.columns else None for name in names] + others
    lines = {step: ["" if i is None else cells[i] for i in order] for step, cells in table.lines.items()}
    return Table([*names, *(table.columns[i] for i in others)], lines, whole=table.whole)


def _match(keys: list[str], columns: list[str]) -> list[str]:
    """The column for each key. However Keras numbers the layers of one kind, their order is the same."""
    names: dict[str, str] = {}
    families = _families(columns)
    for kind, members in _families(keys).items():
        earlier = families.get(kind, members)
        if len(earlier) != len(members):
            log.warning("cannot tell which layer each %s column is of, so new ones are begun", kind)
            earlier = [f"{key} (resumed)" for key in members]
        names.update(zip(members, earlier, strict=True))
    return [names[key] for key in keys]


def _families(names: Iterable[str]) -> dict[str, list[str]]:
    """Names that differ only in Keras's numbers, such as dense, dense_9 and dense_10, in that order."""

    def numbers(name: str) -> list[int]:
        return [int(digits or 0) for digits in re.findall(r"(?:_(\d+))?/", f"{name}/")]

    families = defaultdict(list)
    for name in sorted(names, key=numbers):
        families[re.sub(r"_\d+(?=/|$)", "", name)].append(name)
    return families
