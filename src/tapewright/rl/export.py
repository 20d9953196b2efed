"""`export`: a policy as a SavedModel or a LiteRT file, checked against `act` before it gets its name."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from tapewright.atomic import replacing, writing
from tapewright.errors import UsageError, require_extra
from tapewright.outputs import Kind, require_replaceable
from tapewright.rl.common import Array, Tensor, derive_seed, log
from tapewright.rl.interaction import masks
from tapewright.rl.interaction.source import EnvLike
from tapewright.rl.interaction.spaces import as_batch, leaf_values, leaves_of, nested, parts_of
from tapewright.rl.loading import environments, load
from tapewright.rl.policy import Policy
from tapewright.rl.request import require_spaces
from tapewright.rl.runs.folder import Record, RunFolder, Which

CHECKS = 128
"""Observations drawn from the space, and as many again from playing."""
TOLERANCE = 1e-4
"""Of a continuous action's half range. Another runtime adds up in another order."""
HUGE = 1e30
"""Many environments write the largest float where they mean no bound."""

Act = Callable[..., Any]
"""From a batch of observations, and of masks if it needs them, to actions."""


class Case(NamedTuple):
    observation: Any
    mask: Array | None = None


class Exported(NamedTuple):
    path: Path
    checked: int


def export(
    run: Path,
    output: Path | None = None,
    litert: bool = False,
    which: Which = "best",
    env: EnvLike | None = None,
    network: str | None = None,
    algorithm: str | None = None,
) -> Exported:
    record = RunFolder(run).record()
    # By its real path, since `new/../old` exists as soon as the missing folders are made.
    if output is not None and os.path.lexists(os.path.realpath(output)):
        raise UsageError(f"{output} already exists: remove it, or choose another --output")
    output = output or run / ("policy.tflite" if litert else "saved_model")
    if litert:
        require_extra("rl", "ai_edge_litert")
        require_replaceable(output, Kind("LiteRT model", b"(?s)....TFL3"))
    policy = load(run, which=which, network=network, algorithm=algorithm)
    if not policy.network.traceable:
        raise UsageError("this network runs only eagerly, so it cannot be exported")
    cases = [*_sampled(policy), *_played(policy, record, env)]
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent) as scratch:
            draft = Path(scratch, "saved_model")
            _save(policy, draft)
            if litert:
                draft = _convert(draft)
            reloaded = _load_litert(draft, policy) if litert else _load_saved_model(draft)
            check(policy, reloaded, cases)
            if litert:
                with replacing(output) as file:
                    file.write(draft.read_bytes())
            else:
                if output.is_dir():  # an earlier export in the run's own folder
                    output.rename(Path(scratch, "earlier"))
                draft.rename(output)
    return Exported(output, len(cases))


def check(policy: Policy, exported: Act, cases: list[Case]) -> None:
    space, seen = policy.observation_space, [case.observation for case in cases]
    batch = concatenate(space, seen, create_empty_array(space, len(cases)))  # type: ignore[arg-type]
    actions = exported(batch, *[np.array([case.mask for case in cases])] * policy.needs_mask)
    for index, case in enumerate(cases):
        given = [each[index] for each in leaf_values(policy.action_space, actions)]
        expected = leaf_values(policy.action_space, policy.act(case.observation, mask=case.mask))
        parts = list(zip(leaves_of(policy.action_space), given, expected, strict=True))
        numbers = [_close(part, *pair) for part, *pair in parts if isinstance(part, spaces.Box)]
        choices = [each for each in parts if not isinstance(each[0], spaces.Box)]
        is_same = all(np.array_equal(action, own) for _, action, own in choices)
        if not (all(numbers) and (is_same or _tied(policy, case, choices))):
            got, own = (nested(policy.action_space, iter(each)) for each in (given, expected))
            raise UsageError(f"the export gave {got} where the agent gives {own}, so it was not kept")


def _close(space: spaces.Box, action: Array, expected: Array) -> bool:
    radius = space.high.astype(float) / 2 - space.low / 2
    scale = np.where(radius < HUGE, radius, 1 + np.abs(expected))
    return bool((np.abs(action - expected) <= TOLERANCE * scale).all())


def _tied(policy: Policy, case: Case, choices: list[tuple[Any, Array, Any]]) -> bool:
    """Whether the agent rates these choices as high as its own, but for rounding."""
    actions, batch = policy.actions, as_batch(policy.observation_space, case.observation)
    outputs = policy.outputs(*policy.encode(batch, case.mask))[0][0]
    ratings = np.split(outputs, np.cumsum(actions.choices))[:-1]
    taken = np.concatenate([np.ravel(action - getattr(space, "start", 0)) for space, action, _ in choices])
    return all(
        0 <= choice < len(rating) and np.isclose(rating[choice], rating.max(), rtol=1e-5, atol=1e-6)
        for rating, choice in zip(ratings, taken, strict=True)
    )


def _sampled(policy: Policy) -> Iterator[Case]:
    def tame(values: Any) -> Any:
        return values * (np.abs(values) < HUGE)

    space, rng, actions = deepcopy(policy.observation_space), np.random.default_rng(0), policy.actions
    space.seed(0)
    for _ in range(CHECKS):
        observation, mask = tf.nest.map_structure(tame, space.sample()), None
        if policy.is_masked:
            mask = rng.random((1, actions.options)) < 0.5
            mask = (mask | masks.dead_ends(actions, mask))[0]
        if mask is not None and not policy.needs_mask:
            parts = leaves_of(entry := space[masks.KEY])  # type: ignore[index]
            pieces = np.split(mask, np.cumsum([np.prod(part.shape or ()) for part in parts]))
            each = (
                piece.reshape(part.shape).astype(part.dtype)
                for part, piece in zip(parts, pieces, strict=False)
            )
            observation[masks.KEY], mask = nested(entry, each), None
        yield Case(observation, mask)


def _played(policy: Policy, record: Record, env: EnvLike | None) -> Iterator[Case]:
    """Samples of a space can be so unlike real observations that they all get the same action."""
    if env is None and record.custom_env:
        log.info("without --env, the export is checked on samples of the observation space alone")
        return
    with environments(record, env) as envs:
        game = envs.first
        require_spaces(record, game.single_observation_space, game.single_action_space)
        batch, info = game.reset(seed=derive_seed(record.seed, "export"))
        for _ in range(CHECKS):
            mask = None
            if policy.needs_mask:
                mask = masks.conform(policy.actions, masks.of_vector(game, batch, info), game.num_envs)
            first = deepcopy(next(iterate(game.observation_space, batch)))
            yield Case(first, None if mask is None else mask[0])
            batch, _, terminated, truncated, info = game.step(policy.act_batch(batch, mask=mask))
            if terminated.any() or truncated.any():
                batch, info = game.reset()


def _names(space: spaces.Space[Any], name: str) -> list[str]:
    """One for each array in an observation or an action, after its place."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [each for key, part in parts_of(space) for each in _names(part, f"{name}_{key}")]
    return [re.sub(r"[^a-z0-9]", "_", name.lower())]


def _inputs(policy: Policy) -> list[Any]:
    """The specs of the observation, nested as its space is, and of a mask that comes beside it."""
    space = policy.observation_space
    parts = zip(leaves_of(space), _names(space, "observation"), strict=True)
    observation = nested(space, (tf.TensorSpec((None, *(p.shape or ())), p.dtype, name) for p, name in parts))
    return [
        observation,
        *[tf.TensorSpec((None, policy.actions.options), bool, masks.KEY)] * policy.needs_mask,
    ]


def _save(policy: Policy, path: Path) -> None:
    act = tf.function(policy.graph, input_signature=_inputs(policy), autograph=False)
    if len(set(names := _names(policy.action_space, "action"))) < len(names):
        raise UsageError(f"two parts of the action would have the same name in the export: {names}")

    def serve(*given: Any) -> dict[str, Tensor]:
        return dict(zip(names, leaf_values(policy.action_space, act(*given)), strict=True))

    model = tf.Module()
    # The bare variables: Keras's wrappers would have TensorFlow trace and store every layer besides.
    model.weights = list(act.get_concrete_function().variables)
    model.__call__ = act
    signature = tf.function(serve, input_signature=act.input_signature, autograph=False)
    try:
        tf.saved_model.save(model, str(path), signature)
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def _convert(saved_model: Path) -> Path:
    try:
        content = tf.lite.TFLiteConverter.from_saved_model(str(saved_model)).convert()
    except Exception as error:  # the converter's own error type is private
        raise UsageError(f"LiteRT cannot run this policy, so export a SavedModel: {error}") from None
    (path := saved_model.with_suffix(".tflite")).write_bytes(content)
    return path


def _load_saved_model(path: Path) -> Act:
    model = tf.saved_model.load(str(path))
    return lambda *given: tf.nest.map_structure(np.asarray, model(*given))


def _load_litert(path: Path, policy: Policy) -> Act:
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    names = [spec.name for spec in tf.nest.flatten(_inputs(policy))]

    def act(*given: Any) -> Any:
        outputs = run(**dict(zip(names, tf.nest.flatten(given), strict=True)))
        return nested(policy.action_space, map(outputs.get, _names(policy.action_space, "action")))

    return act
