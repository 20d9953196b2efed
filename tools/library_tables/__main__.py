"""Write the tables afresh, or hold them against the installed libraries."""

from __future__ import annotations

import argparse
import platform
import random
import sys
import warnings
from collections.abc import Iterator
from importlib.metadata import version

import tensorflow as tf

from tapewright.frameworks.tensorflow.library import table
from tapewright.frameworks.tensorflow.library.table import Effect, Row
from tools.library_tables.subjects import LIBRARIES, measure, subjects

_PACKAGES = {"tf": "tensorflow", "tfp": "tensorflow-probability", "np": "numpy"}


def write(library: str) -> None:
    package = _PACKAGES.get(library, library)
    header = (
        f"# Python {platform.python_version()}" if library == "math" else f"# {package} {version(package)}"
    )
    lines: list[str] = []
    for names, subject in subjects(library):
        lines += (f"{spellings}\t{row}" for spellings, row in measure(library, names, subject).items())
    (table.FOLDER / f"{library}.tsv").write_text("\n".join([header, *sorted(lines), ""]), encoding="utf-8")


def verify(library: str, sample: int | None) -> Iterator[str]:
    """What real gradients contradict. With a `sample`: of the rows that claim a cut, and so many others."""
    stored = {name: Row.parse(text) for name, text in table.rows_of(library).items()}
    cuts = {name for name, row in stored.items() if _claims_a_cut(row)}
    chosen = set(stored)
    if sample is not None:
        chosen = cuts | set(random.Random(0).sample(sorted(stored), min(sample, len(stored))))
    count = 0
    for names, subject in subjects(library):
        suffixes = {
            name.removeprefix(names[0]) for name in chosen if names[0] in (name, name.rpartition(".")[0])
        }
        for spellings, row in (measure(library, names, subject, suffixes) if suffixes else {}).items():
            count += 1
            for name in spellings.split():
                if name in stored and _contradict(stored[name], row):
                    yield f"{library}.{name}\n  stored:   {stored[name]}\n  measured: {row}"
    print(f"{library}: {count} rows measured")


def _claims_a_cut(row: Row) -> bool:
    return bool(row.variants) or not {Effect.NONE, Effect.ZEROS}.isdisjoint(row.effects.values())


def _contradict(stored: Row, measured: Row) -> bool:
    def passing(row: Row, condition: tuple[str, str] | None) -> dict[str, bool]:
        effects = {**row.effects, **(row.variants.get(condition, {}) if condition else {})}
        return {
            name: each in (Effect.PASSES, Effect.DELEGATES) for name, each in effects.items() if each.value
        }

    pairs = [(passing(stored, each), passing(measured, each)) for each in (None, *stored.variants)]
    differs = any(other.get(name, passes) != passes for one, other in pairs for name, passes in one.items())
    return differs or stored.result is not measured.result


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.library_tables", description=__doc__)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES), help=", ".join(LIBRARIES))
    parser.add_argument("--verify", action="store_true", help="write nothing; list what is contradicted")
    parser.add_argument(
        "--sample", type=int, help="verify the rows that claim a cut, and only so many others"
    )
    options = parser.parse_args()
    if unknown := set(options.libraries) - set(LIBRARIES):
        parser.error(f"no table is called {min(unknown)}")
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    tf.debugging.disable_traceback_filtering()  # most calls are refused, and this makes that cheaper
    if options.verify:
        sys.exit("\n".join(line for each in options.libraries for line in verify(each, options.sample)) or 0)
    for library in options.libraries:
        write(library)


main()
