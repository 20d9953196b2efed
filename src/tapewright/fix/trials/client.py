"""Asks a worker process for trials. It imports the framework once, which is most of a trial's cost."""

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

from tapewright.errors import UsageError, require_extra
from tapewright.fix.trials.outcome import Outcome
from tapewright.fix.trials.request import Request, Script
from tapewright.fix.twins.record import Record

# Python puts the working folder first on the path, where a `random.py` of the user's would shadow ours.
_WORKER = (
    "import sys; sys.path = [p for p in sys.path if p]; from tapewright.fix.trials.worker import main; main()"
)
_MOST_RETRIES = 16
_SECONDS_TO_START, _SECONDS_TO_END = 120, 5

Answer = dict[str, Any]
Version = tuple[dict[str, str], dict[str, list[int]], bool]
"""A twin's `texts`, `unmoved` and `dawdles`, as in `Request`."""


class Trials:
    def __init__(self, *, isolated: bool = True, network: bool = False) -> None:
        self.isolated, self.network = isolated, network
        self._worker: _Worker | None = None
        self._setup: dict[str, Any] = {}
        self._writable: list[str] = []
        self._could_pair = False
        self._now = time.time()

    def __enter__(self) -> Trials:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def obstacle(self) -> str | None:
        """Why trials cannot be isolated here, if they are meant to be. None is run while there is one."""
        try:
            self._started()
        except _NoWorkerError as error:
            return str(error)
        except queue.Empty:
            self._stop()
            raise UsageError(f"the process for trials had not started after {_SECONDS_TO_START} s") from None
        return None

    def run(self, script: Script, texts: dict[str, str]) -> Outcome:
        """Under the diagnosis. `texts` stand in for files."""
        [answer] = self._ask([Request("measure", script, str(Path.cwd()), texts)])
        if not texts and "error" not in answer and answer["framework"] != self._setup["framework"]:
            self._setup = self._setup | {"framework": answer["framework"]}
            [answer] = self._ask([Request("measure", script, str(Path.cwd()))])
        if "error" not in answer:
            return Outcome.from_dict(answer)
        failed = Outcome(failure=answer["error"])
        return replace(failed, framework=self._setup.get("framework", failed.framework))

    def twins(self, script: Script, versions: list[Version]) -> list[Record]:
        requests = [Request("twin", script, str(Path.cwd()), *each, now=self._now) for each in versions]
        size = 2 if self._could_pair else 1
        answers = [a for at in range(0, len(requests), size) for a in self._ask(requests[at : at + size])]
        return [
            Record(failure=each["error"]) if "error" in each else Record.from_dict(each) for each in answers
        ]

    def _ask(self, requests: list[Request]) -> list[Answer]:
        if not self._setup:
            [answer] = self._answers([replace(requests[0], job="scout")])
            if "error" in answer:
                return [answer] * len(requests)
            require_extra(answer["framework"], answer["framework"], "numpy")
            self._setup = answer
        return self._answers([replace(request, setup=self._setup) for request in requests])

    def _answers(self, requests: list[Request]) -> list[Answer]:
        """Trials are run again while they fail on writes that the sandbox could have allowed."""
        for _ in range(_MOST_RETRIES):
            try:
                answers = self._started().ask([replace(each, writable=self._writable) for each in requests])
            except queue.Empty:
                self._stop()
                wait = f"{requests[0].script.timeout:g} s; see --timeout and --max-steps"
                return [{"error": f"it was still running after {wait}"}] * len(requests)
            if sys.platform != "linux":  # there a worker serves only once
                self._stop()
            self._could_pair = all([answer.pop("could_pair", False) for answer in answers])  # noqa: C419
            refused = {path for answer in answers for path in answer.pop("refused", ())}
            if refused <= set(self._writable):
                break
            self._writable += refused
        return answers

    def _started(self) -> _Worker:
        if self._worker and not self._worker.is_alive:
            self._stop()
        if not self._worker:
            self._worker = _Worker({"isolated": self.isolated, "network": self.network})
            if reason := self._worker.read(_SECONDS_TO_START).get("error"):
                self._stop()
                raise _NoWorkerError(reason)
        return self._worker

    def _stop(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.stop()


class _NoWorkerError(Exception):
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

    def ask(self, requests: list[Request]) -> list[Answer]:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # there will be no answer
            self._process.stdin.write(json.dumps(list(map(asdict, requests))).encode() + b"\n")
            self._process.stdin.flush()
        return [self.read(request.script.timeout) for request in requests]

    def read(self, timeout: float) -> Answer:
        if not (line := self._lines.get(timeout=timeout)):
            self._lines.put(line)  # the worker is gone, for the next reader too
        try:
            return dict(json.loads(line))
        except ValueError:
            return {"error": "its process was killed, or left through os._exit"}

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
