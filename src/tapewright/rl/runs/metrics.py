"""Writes each row of metrics to the CSV file and to TensorBoard."""

from __future__ import annotations

import csv
import io
import os
import time
from collections.abc import Iterable

import tensorflow as tf

from tapewright.atomic import replacing, writing
from tapewright.rl.common import log
from tapewright.rl.runs.folder import Row, RunFolder


class MetricsWriter:
    """Opens at `step`. Later rows, which a killed run wrote after its last checkpoint, are dropped."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        self._file = folder.metrics_file
        rows = [row for row in folder.metrics() if (row.get("step") or 0) <= step]
        self._columns = list(rows[0]) if rows else []
        with replacing(self._file) as file:
            file.write(_csv([rows[0], *(row.values() for row in rows)] if rows else []))

        # The events only mirror the CSV file, so they are written anew from it.
        self._events_file = folder.path / "tensorboard" / f"events.out.tfevents.{time.time_ns()}"
        with writing(self._events_file):
            self._events_file.parent.mkdir(exist_ok=True)
            for old in self._events_file.parent.glob("events.out.tfevents.*"):
                old.unlink()
        self._events: tf.io.TFRecordWriter | None = None
        self._mirror(rows, opening=True)

    def write(self, row: Row) -> None:
        header = [] if self._columns else [list(row)]
        self._columns = self._columns or list(row)
        with writing(self._file), self._file.open("ab") as file:
            file.write(_csv([*header, row.values()]))
            file.flush()
            os.fsync(file.fileno())  # a checkpoint must never be ahead of the rows
        # Keras numbers unnamed layers afresh in each process, so a resumed run keeps its first names.
        self._mirror([dict(zip(self._columns, row.values(), strict=True))])

    def close(self) -> None:
        self._events = None  # every event has been flushed, and dropping the writer closes its file

    def _mirror(self, rows: list[Row], opening: bool = False) -> None:
        events = [tf.compat.v1.Event(wall_time=time.time(), file_version="brain.Event:2")] * opening
        try:
            if opening:
                self._events = tf.io.TFRecordWriter(str(self._events_file))
            if self._events is not None:
                for event in (*events, *map(_event, rows)):
                    self._events.write(event.SerializeToString())
                self._events.flush()
        except tf.errors.OpError as error:
            log.warning("no more TensorBoard events are written: %s", error.message)
            self._events = None


def _event(row: Row) -> tf.compat.v1.Event:
    event = tf.compat.v1.Event(wall_time=time.time(), step=int(row.get("step") or 0))
    for name, value in row.items():
        if name != "step" and value is not None:
            event.summary.value.add(tag=name, simple_value=value)
    return event


def _csv(lines: Iterable[Iterable[float | str | None]]) -> bytes:
    text = io.StringIO()
    cells = ([f"{cell:.12g}" if isinstance(cell, float | int) else cell for cell in line] for line in lines)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue().encode()
