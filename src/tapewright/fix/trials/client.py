"""Asks a worker process for trials. The worker imports TensorFlow once, which is most of a trial's cost."""

from __future__ import annotations

import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

from tapewright.fix.trials.outcome import Outcome
from tapewright.fix.trials.request import Request, Script
from tapewright.fix.twins.record import Record

# Python puts the working folder first on the path, where a `random.py` of the user's would shadow ours.
_WORKER = (
    "import sys; sys.path = [p for p in sys.path if p]; from tapewright.fix.trials.worker import main; main()"
)
_MOST_RETRIES = 16
_SECONDS_TO_START, _SECONDS_TO_END = 120, 5


class Trials:
    def __init__(self, *, isolated: bool = True, network: bool = False) -> None:
        self.isolated, self.network = isolated, network
        self._worker: _Worker | None = None
        self._setup: dict[str, Any] = {}
        self._writable: list[str] = []
        self._now = time.time()

    def __enter__(self) -> Trials:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def obstacle(self) -> str | None:
        """Why trials cannot be isolated here, if they are meant to be. None is run while there is one."""
        try:
            self._started()
        except _NoAnswerError as error:
            return str(error)
        return None

    def run(self, script: Script, texts: dict[str, str]) -> Outcome:
        """Under the diagnosis. `texts` stand in for files."""
        try:
            return Outcome.from_dict(self._ask(Request("measure", script, str(Path.cwd()), texts)))
        except _NoAnswerError as error:
            return Outcome(failure=str(error))

    def twin(self, script: Script, texts: dict[str, str], unmoved: dict[str, list[int]]) -> Record:
        request = Request("twin", script, str(Path.cwd()), texts, unmoved=unmoved, now=self._now)
        try:
            return Record.from_dict(self._ask(request))
        except _NoAnswerError as error:
            return Record(failure=str(error))

    def _ask(self, request: Request) -> dict[str, Any]:
        self._setup = self._setup or self._answer(replace(request, job="scout"))
        return self._answer(replace(request, setup=self._setup))

    def _answer(self, request: Request) -> dict[str, Any]:
        for _ in range(_MOST_RETRIES):
            try:
                answer = self._started().ask(replace(request, writable=self._writable))
            except queue.Empty:
                self._stop()
                wait = f"{request.script.timeout:g} s; see --timeout and --max-steps"
                raise _NoAnswerError(f"it was still running after {wait}") from None
            if sys.platform != "linux":  # there a worker serves only once
                self._stop()
            if not (refused := set(answer.pop("refused", ())) - set(self._writable)):
                break
            self._writable += refused
        return answer

    def _started(self) -> _Worker:
        if self._worker and not self._worker.is_alive:
            self._stop()
        if not self._worker:
            self._worker = _Worker({"isolated": self.isolated, "network": self.network})
            try:
                self._worker.read(_SECONDS_TO_START)
            except _NoAnswerError:
                self._stop()
                raise
        return self._worker

    def _stop(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.stop()


class _NoAnswerError(Exception):
    pass


class _Worker:
    def __init__(self, options: dict[str, Any]) -> None:
        self._scratch = Path(
            tempfile.gettempdir(), f"tapewright-{os.urandom(8).hex()}"
        )  # made only if needed
        added = {"PYTHONHASHSEED": "0"}  # sets in a fixed order; the worker takes it out again
        options |= {"scratch": str(self._scratch), "added": list(added.keys() - os.environ.keys())}
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER, json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=added | dict(os.environ),
            start_new_session=True,  # Ctrl-C is for us, and we end the trial in good order
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Request) -> dict[str, Any]:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # there will be no answer
            self._process.stdin.write(json.dumps(asdict(request)).encode() + b"\n")
            self._process.stdin.flush()
        return self.read(request.script.timeout)

    def read(self, timeout: float) -> dict[str, Any]:
        try:
            answer: dict[str, Any] = json.loads(self._lines.get(timeout=timeout))
        except ValueError:
            raise _NoAnswerError("its process was killed, or left through os._exit") from None
        if "error" in answer:
            raise _NoAnswerError(answer["error"])
        return answer

    def stop(self) -> None:
        """Closing the pipe is what tells it, and its trial, to end."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._lines.put(line)
        self._lines.put(b"")
