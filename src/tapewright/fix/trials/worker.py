"""The process that runs trials: a line of stdin lists those to run at once, and each answers on a line.

The first request scouts which framework the script imports, and what it sets in the environment before that.
The framework is then imported once, and every trial is a fork.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from tapewright.fix.isolation import best_sandbox, keeper, linux
from tapewright.fix.isolation.sandbox import Sandbox, accelerators
from tapewright.fix.trials.measuring import measure
from tapewright.fix.trials.outcome import Outcome
from tapewright.fix.trials.request import Request
from tapewright.fix.trials.scouting import import_framework, scout
from tapewright.fix.trials.staging import Stage
from tapewright.fix.twins.record import Record
from tapewright.fix.twins.recording import record

_CAN_FORK = sys.platform == "linux"  # on macOS, system libraries do not survive a fork


def main() -> NoReturn:
    options = json.loads(sys.argv[1])
    for name in options["added"]:
        del os.environ[name]
    if _CAN_FORK:
        linux.die_with_parent()
    worker = Worker()
    try:
        kind = best_sandbox if options["isolated"] else Sandbox
        worker.serve(kind(Path(options["scratch"]), network=options["network"]))
    except OSError as error:
        worker.send({"error": str(error)})
    os._exit(0)


class Worker:
    def __init__(self) -> None:
        self._requests, self._answers = os.dup(0), os.dup(1)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):  # the script gets no input, and its output is dropped
            os.dup2(nowhere, stream)

    def serve(self, sandbox: Sandbox) -> None:
        sandbox.shield_worker()
        os.write(self._answers, b"{}\n")
        for line in os.fdopen(self._requests, "rb"):
            first, *_ = requests = [Request.from_dict(each) for each in json.loads(line)]
            if first.setup:
                import_framework(**first.setup)
            if not _CAN_FORK:
                keeper.when_closed(self._requests, _end_this_group)
                os.chdir(first.folder)
                self._run(first, sandbox)
            answers = []
            for child, pipe in [self._start(request, sandbox) for request in requests]:
                with pipe:
                    answers.append(pipe.read() + b"\n")
                os.waitpid(child, 0)
            with os.fdopen(self._answers, "wb", closefd=False) as stream:
                stream.writelines(answers)  # only now, so that an answer means that the trial is over

    def send(self, data: dict[str, Any]) -> NoReturn:
        """Leaves at once, so that the script's exit handlers save nothing from a run that was cut short."""
        with suppress(BrokenPipeError), os.fdopen(self._answers, "w", encoding="ascii") as stream:
            json.dump(data, stream)
        if not _CAN_FORK:
            _end_this_group()
        os._exit(0)

    def _start(self, request: Request, sandbox: Sandbox) -> tuple[int, BinaryIO]:
        """Returns the trial's keeper, and the pipe from which its answer comes."""
        reading, writing = os.pipe()
        if child := os.fork():
            os.close(writing)
            return child, os.fdopen(reading, "rb")
        os.close(self._answers)
        self._answers = writing
        try:
            writable = [Path(request.folder, path) for path in (*request.writable, *request.texts)]
            script = [] if request.script.is_module else [Path(request.folder, request.script.path)]
            sandbox.prepare(Path(request.folder), [path.resolve() for path in writable + script])
            keeper.keep(lambda: self._run(request, sandbox), self._requests)
            sandbox.clean_up()
        except Exception as error:
            self.send({"error": f"the trial could not be isolated ({error})"})
        os._exit(0)

    def _run(self, request: Request, sandbox: Sandbox) -> NoReturn:
        process = os.getpid()

        def send(data: dict[str, Any]) -> NoReturn:
            if os.getpid() != process:  # a fork of the script's own
                os._exit(0)
            self.send(data)

        def answer(result: Outcome | Record) -> NoReturn:
            send(asdict(result) | {"refused": stage.refused, "could_pair": _could_pair(sandbox)})

        try:
            sandbox.confine()
            stage = Stage(request, sandbox)
            if request.job == "scout":
                scout(stage, send)
            if request.job == "measure":
                measure(stage, answer)
            record(stage, answer)
        except BaseException as error:
            send({"error": f"the trial could not be run ({type(error).__name__}: {error})"})


def _could_pair(sandbox: Sandbox) -> bool:
    """Whether two such trials could run at once. A framework may take all of an accelerator's memory."""
    if not sandbox.is_private or sandbox.network or accelerators() or len(os.sched_getaffinity(0)) < 2:
        return False
    return 4 * linux.peak_memory() < linux.memory_to_be_had()


def _end_this_group() -> NoReturn:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(0)
