"""Write the tables afresh, or hold them against the installed libraries."""

from __future__ import annotations

import argparse
import platform
import sys
import warnings
from importlib.metadata import version

import tensorflow as tf

from tapewright.frameworks.tensorflow.library import table
from tools.library_tables.subjects import LIBRARIES, measure, subjects

_PACKAGES = {"tf": "tensorflow", "tfp": "tensorflow-probability", "np": "numpy"}


def write(library: str) -> None:
    measured = f"Python {platform.python_version()}" if library == "math" else _PACKAGES.get(library, library)
    lines = [f"# {measured}" if library == "math" else f"# {measured} {version(measured)}"]
    for names, subject in subjects(library):
        print(library, names[0], file=sys.stderr, flush=True)  # so that one that crashes can be told
        lines += (f"{spellings}\t{row}" for spellings, row in measure(library, names, subject).items())
    (table.FOLDER / f"{library}.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.library_tables", description=__doc__)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES), help=", ".join(LIBRARIES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    tf.debugging.disable_traceback_filtering()  # most calls are refused, and this halves their cost
    for library in options.libraries:
        write(library)


main()
