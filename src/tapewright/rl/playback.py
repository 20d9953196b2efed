"""`play`: watch a saved policy in a window, or record it as a GIF."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tapewright.atomic import replacing
from tapewright.errors import UsageError
from tapewright.outputs import Kind, require_replaceable
from tapewright.rl.algorithms.lookup import AlgorithmLike
from tapewright.rl.common import Array, blaming, derive_seed
from tapewright.rl.evaluation import MAX_STEPS
from tapewright.rl.gif import write_gif
from tapewright.rl.interaction import chance, masks
from tapewright.rl.interaction.normalizers import true_rewards
from tapewright.rl.interaction.source import Env, EnvLike
from tapewright.rl.loading import environments, load
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.policy import Policy
from tapewright.rl.request import require_spaces
from tapewright.rl.runs.folder import PathLike, RunFolder, Which


def play(
    run: PathLike,
    record: PathLike | None = None,
    *,
    episodes: int = 1,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
    greedy: bool = True,
    which: Which = "best",
    env: EnvLike | None = None,
    network: NetworkFunction | str | None = None,
    algorithm: AlgorithmLike | None = None,
) -> list[float]:
    """Show episodes in a window, or write them to the GIF file `record`. Returns each one's return."""
    if min(episodes, max_steps) < 1:
        raise UsageError("the numbers of episodes and steps must be at least 1")
    if record is not None:
        if Path(record).suffix.lower() != ".gif":
            raise UsageError(f"recordings are GIFs, so the name must end in .gif: {record}")
        require_replaceable(Path(record), Kind("recording", b"GIF8[79]a"))
    stored = RunFolder(run).record()
    returns: list[float] = []
    with environments(stored, env) as envs:
        policy = load(run, which=which, network=network, algorithm=algorithm)
        policy.seed(derive_seed(seed, "actions"))
        shown = envs.drawn()
        envs.enter_context(chance.seeded(shown, seed))
        require_spaces(stored, shown.observation_space, shown.action_space)
        seeds = [derive_seed(seed, "playback", episode) for episode in range(episodes)]
        frames = _frames(shown, policy, greedy, seeds, max_steps, returns)
        rate = shown.metadata.get("render_fps") or 30
        if record is None:
            _show(frames, rate, f"{stored.algorithm_name} on {stored.env}")
        else:
            with replacing(Path(record)) as file:
                write_gif(frames, rate, file)
    return returns


def _frames(
    env: Env, policy: Policy, greedy: bool, seeds: list[int], max_steps: int, returns: list[float]
) -> Iterator[Array]:
    paid = true_rewards(env)
    for seed in seeds:
        with blaming("the environment's reset"):
            observation, info = env.reset(seed=seed)
        returns.append(0.0)
        yield _render(env)
        for _ in range(max_steps):
            action = policy.act(observation, mask=info.get(masks.KEY), greedy=greedy)
            with blaming("the environment's step"):
                observation, reward, terminated, truncated, info = env.step(action)
            returns[-1] += float(paid()[0] if paid else reward)
            yield _render(env)
            if terminated or truncated:
                break


def _render(env: Env) -> Array:
    with blaming("rendering the environment"):
        frame: Array | None = env.render()  # type: ignore[assignment]
    if frame is None:
        raise UsageError("the environment rendered nothing: make it with render_mode='rgb_array'")
    return frame


def _show(frames: Iterable[Array], rate: float, title: str) -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    try:
        pygame.display.init()
        if pygame.display.get_driver() in ("dummy", "offscreen") and "SDL_VIDEODRIVER" not in os.environ:
            raise pygame.error("there is no display")
        pygame.display.set_caption(title)
        clock, window = pygame.time.Clock(), None
        for frame in frames:
            picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
            window = window or pygame.display.set_mode(picture.get_size())
            window.blit(picture, (0, 0))
            pygame.display.flip()
            clock.tick(rate)
            if pygame.event.get(pygame.QUIT):
                break
    except pygame.error as error:
        raise UsageError(f"cannot open a window ({error}): record a GIF with --record FILE.gif") from None
    finally:
        pygame.display.quit()
