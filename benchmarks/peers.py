"""The environment in which the benchmarks run Stable-Baselines3 and SBX. It is made on first use."""

import subprocess
import venv
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / ".venv-peers"
REQUIREMENTS = [
    "torch==2.13.0",
    "stable-baselines3==2.9.2",
    "sbx-rl==0.28.0",
    "jax==0.10.2",
    "gymnasium[box2d,mujoco]==1.4.0",
]
NAMES = {"sb3": "SB3", "sbx": "SBX"}


def python():
    executable, ready, wanted = FOLDER / "bin" / "python", FOLDER / "ready", " ".join(REQUIREMENTS)
    if not ready.exists() or ready.read_text() != wanted:
        venv.create(FOLDER, with_pip=True)
        subprocess.run([executable, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        ready.write_text(wanted)
    return executable
