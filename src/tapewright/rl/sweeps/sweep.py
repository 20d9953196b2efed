"""`sweep`: hand the unfinished trials to Ray, which schedules and retries them, and store what comes back."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from tapewright.atomic import replacing, writing
from tapewright.errors import UsageError
from tapewright.rl.callbacks import find_callbacks
from tapewright.rl.common import log
from tapewright.rl.curves import plot
from tapewright.rl.plan import Plan, make_plan
from tapewright.rl.request import Request, require_same_run
from tapewright.rl.runs.archive import FORMAT, DamagedError, write_json
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.sweeps.cluster import connected
from tapewright.rl.sweeps.grid import Trial
from tapewright.rl.sweeps.ranking import Standing, rank, write_ranking
from tapewright.rl.sweeps.worker import SCORE_FILE, AttemptError, Job, run_trial
from tapewright.rl.user_code import from_anywhere

ATTEMPTS = 3


def sweep(job: Job, trials: Sequence[Trial], out: Path, address: str | None = None) -> list[Standing]:
    """Run the trials that `out` does not hold yet, and rank all of them."""
    # Workers have a working folder of their own.
    code = {name: from_anywhere(vars(job)[name]) for name in ("algorithm", "env", "network", "eval_env")}
    job = replace(job, **code, callbacks=list(map(from_anywhere, job.callbacks)))
    job = replace(job, init_from=job.init_from and str(Path(job.init_from).absolute()))
    find_callbacks(job.callbacks)
    _check(job, trials, out)
    with RunFolder(out).locked():
        write_json(out / "sweep.json", {"format": FORMAT})
        waiting = [trial for trial in trials if not (out / trial.path).exists()]
        if skipped := len(trials) - len(waiting):
            log.info("skipping %d finished trial(s)", skipped)
        if waiting:
            with connected(address):
                for number, (trial, outcome) in enumerate(_run(job, waiting), skipped + 1):
                    name = f"[{number}/{len(trials)}] {trial.label} seed {trial.seed}"
                    if isinstance(outcome, str):
                        log.warning("%s failed: %s", name, outcome)
                    else:
                        _store(outcome, out / trial.path)
                        log.info("%s scored %.2f", name, fmean(_returns(out / trial.path)))

        finished = [trial for trial in trials if (out / trial.path).exists()]
        standings = rank(trials, {trial: fmean(_returns(out / trial.path)) for trial in finished})
        write_ranking(standings, out / "ranking.csv")
        if finished:
            try:
                plot([out / trial.path for trial in finished], out / "curves.png")
            except UsageError as error:
                log.warning("no plot: %s", error)
    return standings


def _check(job: Job, trials: Sequence[Trial], out: Path) -> None:
    """Refuse a bad setting before Ray starts, and never take another sweep's trial for one of ours."""
    if not (out / "sweep.json").exists():
        RunFolder(out).require_vacant()
    if both := job.settings.keys() & dict(trials[0].point):
        raise UsageError(f"{min(both)} is both fixed and in the grid")
    for point in dict.fromkeys(trial.point for trial in trials):
        finished = [trial for trial in trials if trial.point == point and (out / trial.path).exists()]
        # Elsewhere the environment is left to the workers: if it crashes, that ends one trial and not all.
        settings = {**job.settings, **dict(point)}
        request = Request(
            job.algorithm, job.env, 0, job.preset, settings, job.network, job.eval_env, job.init_from
        )
        plan = make_plan(request, plays=bool(finished))
        plan.envs.close()
        for trial in finished:
            _require_own(out / trial.path, trial, job, plan)


def _require_own(path: Path, trial: Trial, job: Job, plan: Plan) -> None:
    stored, planned, episodes = RunFolder(path).record(), plan.record, len(_returns(path))
    names = ("algorithm", "preset", "custom_env", "custom_network", "custom_algorithm", "init_from")
    is_same = all(getattr(stored, name) == getattr(planned, name) for name in names)
    is_same &= json.loads((path / SCORE_FILE).read_bytes()).get("code") in (None, job.code())
    try:
        if not is_same or (stored.seed, episodes) != (trial.seed, job.episodes):
            raise UsageError("the algorithm, the preset, the code or the number of episodes differs")
        require_same_run(plan.kind, stored, planned)
    except UsageError as error:
        raise UsageError(f"{path} was run with other settings ({error}): choose another --out") from None


def _run(job: Job, trials: Sequence[Trial]) -> Iterator[tuple[Trial, dict[str, bytes] | str]]:
    """Each trial as it ends, with its files or with the reason why it has none."""
    import ray
    from ray.exceptions import RayError, RayTaskError

    retried: Any = [AttemptError]  # Ray takes a list here, though its annotations say otherwise
    task = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1, retry_exceptions=retried)(run_trial)
    running = {task.remote(job, dict(trial.point), trial.seed): trial for trial in trials}
    while running:
        [ended], _ = ray.wait(list(running))
        try:
            outcome = ray.get(ended)
        except RayTaskError as error:
            outcome = str(error.cause)
        except RayError as error:
            outcome = f"its worker died in each of {ATTEMPTS} attempts ({type(error).__name__})"
        yield running.pop(ended), outcome


def _store(files: Mapping[str, bytes], path: Path) -> None:
    """The folder appears only once it is whole, so one that exists is a finished trial."""
    draft = path.with_suffix(".partial")
    with writing(path):
        shutil.rmtree(draft, ignore_errors=True)
        for name, content in files.items():
            if not (file := draft / name).resolve().is_relative_to(draft.resolve()):
                raise UsageError(f"a worker sent a file that lies outside its run folder: {name!r}")
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as stream:
                stream.write(content)
        draft.rename(path)


def _returns(run: Path) -> list[float]:
    try:
        return [float(total) for total in json.loads((run / SCORE_FILE).read_bytes())["returns"]]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DamagedError(run / SCORE_FILE, f"{error}; remove its folder to run that trial again") from None
