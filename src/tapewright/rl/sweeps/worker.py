"""What a Ray worker does for one trial. It shares no disk with the caller, so files travel as bytes."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from tapewright import rl
from tapewright.rl.common import NotFiniteError
from tapewright.rl.runs.archive import FORMAT, write_json
from tapewright.rl.user_code import is_reference

SCORE_FILE = "score.json"


@dataclass(frozen=True)
class Job:
    """What all the trials of a sweep have in common."""

    algorithm: str
    env: str
    settings: Mapping[str, Any]
    preset: str | None
    network: str | None
    episodes: int
    eval_env: str | None = None
    init_from: str | None = None
    callbacks: Sequence[str] = ()

    def code(self) -> str:
        """Changes with the files that hold the user's algorithm, network and callbacks."""
        named = filter(is_reference, (self.algorithm, self.network or "", *self.callbacks))
        return sha256(b"".join(Path(each.rpartition(":")[0]).read_bytes() for each in named)).hexdigest()


class AttemptError(Exception):
    """A failure that another attempt may escape. It holds only text, so any error can travel as one."""


def run_trial(job: Job, point: Mapping[str, str], seed: int) -> dict[str, bytes]:
    """Train and score. Returns the files of the run folder, less the checkpoints that it no longer needs."""
    for pool in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ.setdefault(pool, "1")  # Ray has set one core aside for this trial
    import keras

    keras.backend.clear_session()  # of the trial before: workers are reused, to import TensorFlow only once
    with tempfile.TemporaryDirectory(prefix="tapewright-trial-") as scratch:
        try:
            code = job.code()
            run = rl.train(
                job.algorithm,
                job.env,
                seed=seed,
                out=scratch,
                preset=job.preset,
                settings={**job.settings, **point},
                network=job.network,
                eval_env=job.eval_env,
                init_from=job.init_from,
                callbacks=job.callbacks,
                progress=False,
            )
            env = job.eval_env or job.env
            score = rl.evaluate(run, job.episodes, env=env, network=job.network, algorithm=job.algorithm)
        except NotFiniteError:
            raise  # the same seed would diverge again
        except Exception as error:
            raise AttemptError(str(error) or repr(error)) from None
        write_json(run / SCORE_FILE, {"format": FORMAT, "code": code, **vars(score)})
        files = [path.relative_to(run) for path in run.rglob("*") if path.is_file()]
        return {
            path.as_posix(): (run / path).read_bytes() for path in files if path.parts[0] != "checkpoints"
        }
