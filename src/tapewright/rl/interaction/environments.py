"""All the copies of an environment that one command uses, and what may be done with them at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import count, islice
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State, derive_seed
from tapewright.rl.interaction import chance, masks, normalizers, probing
from tapewright.rl.interaction.checks import Checked, CheckedVector
from tapewright.rl.interaction.layers import singles
from tapewright.rl.interaction.observations import Observations
from tapewright.rl.interaction.serial import SerialEnvs
from tapewright.rl.interaction.source import Env, EnvSource, Vector
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.interaction.workers import WorkerEnvs

_SHARED = "playing one changes another, as if they shared a simulator"


class Environments(ExitStack):
    """Stock environments are taken on trust. Any other is checked, and its copies are tried on each other.

    Nothing is closed before the end, since closing one copy may shut down the simulator of all.
    """

    def __init__(
        self, source: EnvSource, settings: Mapping[str, Any], seed: int, *, keeps_statistics: bool = True
    ) -> None:
        """`keeps_statistics` says whether the policy normalises in place of Gymnasium's wrapper."""
        super().__init__()
        self._source, self._keeps_statistics = source, keeps_statistics
        self._settings, self._seed, self._numbers = dict(settings), seed, count()
        self._options, self._batched = settings.get("env", {}), settings.get("batched_env", True)
        self._masked, self._workers = settings.get("action_mask", False), settings.get("workers", 0)
        self._numbers_in_workers = count()
        self._made: set[int] = set()
        self._spare: list[Checked] = []
        self._is_drawn = False
        self.normalizes = False
        """Whether the policy has to normalise observations, since a wrapper no longer does."""

    @cached_property
    def first(self) -> Vector:
        """One copy, or the whole vector that the user's function makes."""
        if self._source.is_stock or self._source.has_own_vector(self._batched):
            return self._whole_vector(1)
        if isinstance(made := self._make(), VectorEnv):
            vector = self._checked_vector(made)
        else:
            self._spare = [self._checked(made)]
            vector = self._serial(self._spare)
        if self.normalizes:
            normalizers.require_last(vector, partial(_observe, vector))
        return vector

    @property
    def own_size(self) -> int | None:
        is_users = isinstance(self.first, CheckedVector) and not self._source.has_own_vector(self._batched)
        return self.first.num_envs if is_users else None

    def identity(self) -> State | None:
        if self._source.is_stock:
            return None
        if self._workers:
            return dict(self._probed.probe("identity"))
        return probing.identity(self.first) | {"is_drawn": self._is_drawn}

    def why_alone(self, wanted: int) -> str | None:
        """Why so many copies cannot run at once, if that is so. Ask before taking any."""
        if self._workers and not self._source.is_stock:
            if wanted > self._workers:
                return self._probed.probe("why_alone", wanted) or None
            return _SHARED if probing.interfere(self._probed, self._in_workers([1])) else None
        copies = singles(self.first) if self.own_size else self._spare
        if copies and not self.own_size:
            if self._source.why_no_copy:
                return self._source.why_no_copy
            try:
                copies.append(self.single())
            except UsageError as error:
                return f"a second cannot be made ({error})"
        if len({id(env.unwrapped) for env in copies}) < len(copies):
            return "its copies are one and the same object"
        if copies[1:] and probing.interfere(
            *(self._serial([Checked(env, masked=self._masked)]) for env in copies[:2])
        ):
            return _SHARED
        return None

    def must_share(self, num_envs: int) -> bool:
        """Whether scoring has to use training's own copies, since one more may be one too many."""
        return not self._source.is_stock and (num_envs == 1 or self.own_size is not None)

    def most_at_once(self, wanted: int, num_envs: int) -> int:
        """For scoring, of a run that trains on `num_envs`."""
        is_alone = wanted == 1 or self.must_share(num_envs)
        if (self.own_size or not is_alone) and (reason := self.why_alone(wanted)):
            if self.own_size:
                raise UsageError(f"the vector's environments cannot be scored at once, since {reason}")
            return 1
        return 1 if is_alone else wanted

    def vector(self, size: int) -> Vector:
        """Copies that nobody else has. A vector that the user's function makes is the only one."""
        if self._workers:
            return self._in_workers(list(islice(self._numbers_in_workers, size)))
        if self.own_size:
            return self.first
        if self._source.is_stock or self._source.has_own_vector(self._batched):
            return self.first if size == 1 and self.must_share(1) else self._whole_vector(size)
        taken, self._spare = self._spare[:size], self._spare[size:]
        return self._serial([*taken, *(self.single() for _ in range(size - len(taken)))])

    def single(self, number: int | None = None) -> Checked:
        """The number decides whatever its making leaves to chance. By default it is the next."""
        return self._checked(self._make(number=number))

    def drawn(self) -> Env:
        """One environment that renders to arrays."""
        env = self._make(drawn=True)
        if isinstance(env, VectorEnv) or "rgb_array" not in env.metadata.get("render_modes", ()):
            raise UsageError(
                f"{self._source.name} cannot be shown: it is not one Env that renders 'rgb_array'"
            )
        return self._checked(env)

    def _make(self, size: int | None = None, *, drawn: bool = False, number: int | None = None) -> Any:
        source, options = self._source, self._options
        number = next(self._numbers) if number is None else number
        with chance.fixed(derive_seed(self._seed, "making", number)) as drew:
            env = (
                source.one(options, drawn=drawn)
                if size is None
                else source.vector(size, options, self._batched)
            )
        self._is_drawn |= bool(drew)
        if not source.is_users(env) and id(env.unwrapped) not in self._made:
            self.callback(env.close)
            self._made.add(id(env.unwrapped))
        return env

    def _whole_vector(self, size: int) -> Vector:
        vector: Vector = self._make(size)
        return self._marked(vector) if self._source.is_stock else self._checked_vector(vector)

    def _serial(self, envs: list[Checked]) -> Vector:
        return self._marked(SerialEnvs([partial(envs.__getitem__, index) for index in range(len(envs))]))

    @cached_property
    def _probed(self) -> WorkerEnvs:
        """With workers no step is taken in this process, which an environment might bring down."""
        return self._in_workers([0])

    def _in_workers(self, numbers: list[int]) -> WorkerEnvs:
        if self.own_size:
            raise UsageError(f"workers step single environments, but {self._source.name} makes a vector")
        if normalizers.true_rewards(self.first):
            raise UsageError(
                "in workers, the statistics of NormalizeReward could not be saved: take that wrapper off, "
                "and use normalize_rewards or reward_scale"
            )
        settings = self._settings | {"workers": 0}
        recipe = {"settings": settings, "seed": self._seed, "keeps_statistics": self._keeps_statistics}
        vector = WorkerEnvs(self._source, self.first, numbers, self._workers, recipe)
        self.callback(vector.close)
        self._marked(vector)
        return vector

    def _marked(self, vector: Vector) -> Vector:
        """A `Stepper` obeys the masks of a vector that says so."""
        if self._masked:
            vector.metadata = {**vector.metadata, masks.KEY: True}
        return vector

    def _checked(self, env: Env, *, keeps_info: bool = False) -> Checked:
        self._take_over_normalizers(env)
        return Checked(env, keeps_info=keeps_info, masked=self._masked)

    def _checked_vector(self, vector: Any) -> Vector:
        normalizers.require_in_reach(vector)
        if envs := singles(inner := vector.unwrapped):
            self.callback(vars(inner).update, envs=envs, _add_info=inner._add_info)
            inner.envs = [self._checked(env, keeps_info=True) for env in envs]
            inner._add_info = partial(_add_what_fits, inner._add_info)
        self._take_over_normalizers(vector)
        return self._marked(CheckedVector(vector))

    def _take_over_normalizers(self, env: Any) -> None:
        normalizers.meter_rewards(env, self)
        self.normalizes |= self._keeps_statistics and normalizers.pass_observations(env, self)


@contextmanager
def scoring(vector: Vector, seed: int, observations: Observations | None = None) -> Iterator[Stepper]:
    """The seed fixes the episodes, whatever they draw from, and nobody else's draws are disturbed."""
    checked = [env for env in singles(vector) if isinstance(env, Checked)]
    with chance.seeded(vector, seed), ExitStack() as undo:
        for env in checked:
            env.seeds_every_reset = True
            undo.callback(setattr, env, "seeds_every_reset", False)
        if isinstance(vector, WorkerEnvs):
            vector.ask("seed every reset", [True] * vector.num_envs)
        yield Stepper(vector, seed, observations)
        if isinstance(vector, WorkerEnvs):
            vector.ask("seed every reset", [False] * vector.num_envs)


def _observe(vector: Vector) -> Array:
    stepper = Stepper(vector, 0)
    stepper.step(stepper.actions.random(vector.num_envs, np.random.default_rng(0), stepper.mask))
    return stepper.observation[:1]


def _add_what_fits(add: Any, infos: State, info: State, index: int) -> State:
    """Gymnasium gathers infos into arrays, and fails on an entry whose type or shape varies."""
    for key, value in info.items():
        with suppress(AttributeError, IndexError, TypeError, ValueError, OverflowError):
            infos = add(infos, {key: value}, index)
    return infos
