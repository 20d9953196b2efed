"""Does our DQN learn as well as Stable-Baselines3's? Both train on CartPole-v1 with RL Zoo's settings.

    python benchmarks/same_settings.py [tapewright] [sb3]

Such a DQN loses and regains what it has learned, so the last policy says little. Each run is also scored
every 2,560 steps of its second half. Nothing is timed, and each seed is measured once for the peer.
"""

import json
import subprocess
import sys
import tempfile
from statistics import fmean, stdev

import peers
from referee import Player
from results import print_table, recall, remember

ENV, SEEDS, EVERY, HALF = "CartPole-v1", range(10), 2_560, 25_000
LIBRARIES = {"tapewright": "tapewright", "sb3": "SB3"}


def train_ours(seed, score):
    from tapewright import rl

    def watch(status):
        score(status.policy.act_batch, status.step)

    with tempfile.TemporaryDirectory() as out:
        options = {"settings": {"log_every": EVERY}, "callbacks": [watch], "progress": False}
        rl.train("dqn", ENV, seed=seed, preset="zoo", out=out, **options)
        return rl.load(out, which="latest").act_batch


def train_theirs(seed, score):
    import zoo
    from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps

    model, steps, act = zoo.build("sb3", "dqn", ENV, seed)
    model.learn(steps, EveryNTimesteps(EVERY, ConvertCallback(lambda *_: score(act, model.num_timesteps))))
    return act


def trial(library, seed):
    player, scores = Player(ENV), []

    def score(act, step):
        if step > HALF and step % EVERY == 0:
            scores.append(player.mean_return(act, 10))
        return True

    act = (train_ours if library == "tapewright" else train_theirs)(int(seed), score)
    print(json.dumps({"second_half": fmean(scores), "last": player.mean_return(act, 100)}))


def measured(library):
    found = {
        each["seed"]: each
        for each in recall("same_settings", "library", "seed")
        if each["library"] == library
    }
    return dict(sorted(found.items()))


def row(library):
    halves, lasts = ([run[key] for run in measured(library).values()] for key in ("second_half", "last"))
    means = (f"{fmean(each):.0f} ± {stdev(each) / len(each) ** 0.5:.0f}" for each in (halves, lasts))
    return LIBRARIES[library], *means, ", ".join(f"{each:.0f}" for each in lasts)


def main(libraries):
    for library in libraries:
        for seed in SEEDS:
            if library == "tapewright" or seed not in measured(library):
                python = sys.executable if library == "tapewright" else peers.python()
                command = [python, __file__, "--trial", library, str(seed)]
                output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
                remember("same_settings", {"library": library, "seed": seed, **json.loads(output)})
    rows = [row(library) for library in LIBRARIES if len(measured(library)) > 1]
    print_table(["Library", "Second half", "Last policy", "Last policy by seed"], rows)


if __name__ == "__main__":
    trial(*sys.argv[2:]) if "--trial" in sys.argv else main(sys.argv[1:] or LIBRARIES)
