"""`export`: a policy as a SavedModel or a LiteRT file, checked against `act` before it gets its name."""

from __future__ import annotations

import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from tapewright.atomic import replacing, writing
from tapewright.errors import UsageError
from tapewright.outputs import Kind, require_replaceable
from tapewright.rl.common import Array, Tensor, derive_seed, log
from tapewright.rl.interaction.source import EnvLike
from tapewright.rl.interaction.spaces import Actions, Observations, as_batch
from tapewright.rl.loading import environments, load
from tapewright.rl.plan import require_spaces
from tapewright.rl.policy import Policy
from tapewright.rl.runs.folder import Record, RunFolder, Which

CHECKS = 128
"""Observations drawn from the space, and as many again from playing."""
TOLERANCE = 1e-4
"""Of a continuous action's half range. Another runtime adds up in another order."""
HUGE = 1e30
"""Many environments write the largest float where they mean no bound."""

Act = Callable[[Any], Array]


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
) -> Exported:
    record = RunFolder(run).record()
    # By its real path, since `new/../old` exists as soon as the missing folders are made.
    if output is not None and os.path.lexists(os.path.realpath(output)):
        raise UsageError(f"{output} already exists: remove it, or choose another --output")
    output = output or run / ("policy.tflite" if litert else "saved_model")
    if litert:
        require_replaceable(output, Kind("LiteRT model", b"(?s)....TFL3"))
    policy = load(run, which=which, network=network)
    if not policy.network.traceable:
        raise UsageError("this network runs only eagerly, so it cannot be exported")
    observations = [*_sampled(policy), *_played(policy, record, env)]
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent) as scratch:
            draft = Path(scratch, "saved_model")
            _save(policy, draft)
            if litert:
                draft = _convert(draft)
            reloaded = _load_litert(draft, policy.observation_space) if litert else _load_saved_model(draft)
            check(policy, reloaded, observations)
            if litert:
                with replacing(output) as file:
                    file.write(draft.read_bytes())
            else:
                if output.is_dir():  # an earlier export in the run's own folder
                    output.rename(Path(scratch, "earlier"))
                draft.rename(output)
    return Exported(output, len(observations))


def check(policy: Policy, exported: Act, observations: list[Any]) -> None:
    space = policy.observation_space
    batch: Any = create_empty_array(space, len(observations))
    actions = exported(concatenate(space, observations, batch))
    for observation, action in zip(observations, actions, strict=True):
        expected = policy.act(observation)
        if isinstance(policy.action_space, spaces.Box):
            agree = _close(policy.action_space, action, expected)
        else:
            agree = np.array_equal(action, expected) or _tied(policy, observation, action)
        if not agree:
            raise UsageError(f"the export gave {action} where the agent gives {expected}, so it was not kept")


def _close(space: spaces.Box, action: Array, expected: Array) -> bool:
    radius = space.high.astype(float) / 2 - space.low / 2
    scale = np.where(radius < HUGE, radius, 1 + np.abs(expected))
    return bool((np.abs(action - expected) <= TOLERANCE * scale).all())


def _tied(policy: Policy, observation: Any, action: Array) -> bool:
    """Whether the agent rates this action as high as its own, but for rounding."""
    space, actions = policy.observation_space, Actions(policy.action_space)
    outputs = policy.forward(Observations(space).encode(as_batch(space, observation)))[0][0]
    ratings = np.split(outputs, np.cumsum(actions.choices)[:-1])
    return action in actions.space and all(
        np.isclose(rating[choice], rating.max(), rtol=1e-5, atol=1e-6)
        for rating, choice in zip(ratings, np.ravel(action - actions.space.start), strict=True)
    )


def _sampled(policy: Policy) -> list[Any]:
    def tame(values: Any) -> Any:
        return values * (np.abs(values) < HUGE)

    space = deepcopy(policy.observation_space)
    space.seed(0)
    return [tf.nest.map_structure(tame, space.sample()) for _ in range(CHECKS)]


def _played(policy: Policy, record: Record, env: EnvLike | None) -> Iterator[Any]:
    """Samples of a space can be so unlike real observations that they all get the same action."""
    if env is None and record.custom_env:
        log.info("without --env, the export is checked on samples of the observation space alone")
        return
    with environments(record, env) as envs:
        game = envs.first
        require_spaces(record, game.single_observation_space, game.single_action_space)
        batch, _ = game.reset(seed=derive_seed(record.seed, "export"))
        for _ in range(CHECKS):
            each = deepcopy(list(iterate(game.observation_space, batch)))
            yield each[0]
            batch, _, terminated, truncated, _ = game.step(np.array([policy.act(one) for one in each]))
            if terminated.any() or truncated.any():
                batch, _ = game.reset()


def _inputs(space: spaces.Space[Any], name: str = "observation") -> Any:
    """A spec for each array in an observation, nested as the space is, and named after its place."""
    if isinstance(space, spaces.Dict):
        return {key: _inputs(part, f"{name}_{key}") for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_inputs(part, f"{name}_{index}") for index, part in enumerate(space))
    return tf.TensorSpec((None, *(space.shape or ())), space.dtype, re.sub(r"[^a-z0-9]", "_", name.lower()))


def _save(policy: Policy, path: Path) -> None:
    act = tf.function(policy.graph, input_signature=[_inputs(policy.observation_space)], autograph=False)

    def serve(observation: Any) -> dict[str, Tensor]:
        return {"action": act(observation)}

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
    return lambda batch: model(batch).numpy()


def _load_litert(path: Path, space: spaces.Space[Any]) -> Act:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it advertises a separate package, which runs the same files
        run = tf.lite.Interpreter(model_content=path.read_bytes()).get_signature_runner()
    names = [spec.name for spec in tf.nest.flatten(_inputs(space))]
    return lambda batch: run(**dict(zip(names, tf.nest.flatten(batch), strict=True)))["action"]
