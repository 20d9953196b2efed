"""Keeps a benchmark's measurements between invocations, so that a long one can be taken in parts."""

import json
import os
import platform
import re
from pathlib import Path

HOME = Path(__file__).resolve().parents[1] / "runs" / "benchmarks"


def machine():
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else []
    return f"{os.cpu_count()} x {names[0] if names else platform.processor()}"


def remember(benchmark, result):
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / f"{benchmark}.jsonl").open("a") as file:
        print(json.dumps(result | {"machine": machine()}), file=file)
    print(json.dumps({key: value for key, value in result.items() if key != "setup"}), flush=True)


def recall(benchmark, *keys):
    """The latest result on this kind of machine for each combination of these keys."""
    path, here = HOME / f"{benchmark}.jsonl", machine()
    results = map(json.loads, path.read_text().splitlines()) if path.exists() else []
    return list(
        {tuple(each[key] for key in keys): each for each in results if each.get("machine") == here}.values()
    )


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
