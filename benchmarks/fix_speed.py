"""How long `tapewright fix` takes beside an earlier version of itself.

    python benchmarks/fix_speed.py REVISION [SCRIPT...]

With no script, the broken examples. Each is copied to an empty folder and mended there, by the two versions
in turn. Exits with 1 if the total of the medians is more than 1.5 times the earlier version's.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from results import print_table

ROOT = Path(__file__).parents[1]
REPEATS, MOST_RATIO = 3, 1.5


def seconds(source, script):
    """Wall time of the whole command, which must find a patch."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "tapewright",
            "fix",
            "--write",
            Path(shutil.copy(script, folder)).name,
        ]
        environment = os.environ | {"PYTHONPATH": str(source)}
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
        if not done.stdout:
            sys.exit(done.stderr.decode())
        return time.perf_counter() - start


def main(revision, *scripts):
    times = {}
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.run(
            ["git", "archive", revision, "src"], cwd=ROOT, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        sources = Path(earlier, "src"), ROOT / "src"
        subprocess.run([sys.executable, "-m", "compileall", "-q", *sources], check=True)
        for script in map(Path, scripts or sorted(ROOT.glob("examples/*/broken.py"))):
            pairs = [[seconds(source, script) for source in sources] for _ in range(REPEATS)]
            times[f"{script.parent.name}/{script.name}"] = list(
                map(statistics.median, zip(*pairs, strict=True))
            )
    times["total"] = then, now = list(map(sum, zip(*times.values(), strict=True)))
    rows = [[name, f"{old:.1f} s", f"{new:.1f} s", f"{new / old:.2f}"] for name, (old, new) in times.items()]
    print_table(["Script", revision, "Now", "Ratio"], rows)
    sys.exit(now > MOST_RATIO * then)


if __name__ == "__main__":
    main(*sys.argv[1:])
