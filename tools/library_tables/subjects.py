"""Everything that is measured, under each of its public names."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import operator
import re
import signal
from collections.abc import Iterator
from typing import Any

import keras

from tapewright.frameworks.tensorflow.library.table import Effect, Result, Row
from tools.library_tables import layers
from tools.library_tables.probing import Probe, caller, defaults_of
from tools.library_tables.samples import Floats

_MOST_CPU_SECONDS = 4
_OF_TENSORFLOW = "math nn linalg image random signal sparse dtypes"
_OF_KERAS = "activations backend losses metrics regularizers layers"
LIBRARIES = {
    "tf": (
        "tensorflow",
        f". {_OF_TENSORFLOW} experimental.numpy compat.v1 compat.v1.losses "
        + " ".join(f"compat.v1.{name}" for name in _OF_TENSORFLOW.split()),
    ),
    # What `tf.keras` is: Keras 3, with the names that it keeps for older programs.
    "keras": ("tensorflow.keras", f"{_OF_KERAS} ops ops.nn ops.numpy ops.linalg ops.image random"),
    "tf_keras": ("tf_keras", _OF_KERAS),
    "tfp": ("tensorflow_probability", "distributions bijectors math stats"),
    "np": (
        "numpy",
        ". linalg fft polynomial.polynomial polynomial.chebyshev polynomial.legendre polynomial.laguerre "
        "polynomial.hermite polynomial.hermite_e",
    ),
    "math": ("math", "."),
}
"""The name of each table, its module and the namespaces in it."""

# These are not called: they print, touch files or change the state of the process.
_NOT_CALLED = re.compile(
    r"(?!set_diag)(get|make|set|enable|disable|executing|inside|import|load|add_to|reset|clear|register|assert|experimental"
    r"|initialize|manual|show|batch_set|batch_get|check|verify|print|save|from(?=[a-z]))(_\w*)?"
    r"|\w*(scope|variable|placeholder|assign|rnn|dependencies|serialize|print|session|function|func|update_add"
    r"|update_sub|_file|_phase)\w*|(set|load|save|from|gen)[a-z]+|device|test|info|Assert|Print|disp|memmap"
)


def subjects(library: str) -> Iterator[tuple[list[str], Any]]:
    module, namespaces = LIBRARIES[library]
    root = importlib.import_module(module)
    names: dict[int, list[str]] = {}
    found = {}
    for namespace in namespaces.split():
        space = root if namespace == "." else operator.attrgetter(namespace)(root)
        for name in sorted(dir(space)):
            if not name.startswith("_") and not _NOT_CALLED.fullmatch(name):
                subject = getattr(space, name, None)
                found[id(subject)] = subject
                names.setdefault(id(subject), []).append(f"{namespace}.{name}".lstrip("."))
    return ((names[key], subject) for key, subject in found.items() if callable(subject))


def measure(library: str, names: list[str], subject: Any) -> dict[str, Row]:
    """The rows of one function or class, each under its names."""
    keras.utils.set_random_seed(0)
    rows = _of_class(library, subject) if inspect.isclass(subject) else _of_function(subject)
    if library in ("np", "math"):  # all the others take a tensor out of TensorFlow
        rows = ((suffix, row) for suffix, row in rows if Effect.PASSES in row.effects.values())
    found = {}
    with _time_limit():
        for suffix, row in rows:
            found[" ".join(name + suffix for name in names)] = row
    return found


class _OutOfTime(BaseException):
    """No `Exception`, which would be taken for a refusal of the arguments."""


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """Some series take minutes to converge. What is not measured by then gets no row."""

    def stop(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)
    try:
        with contextlib.suppress(_OutOfTime):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _of_class(library: str, cls: Any) -> Iterator[tuple[str, Row]]:
    if library == "tfp":
        from tools.library_tables import probability

        if issubclass(cls, probability.tfd.Distribution | probability.tfb.Bijector):
            yield from probability.rows(cls)
    elif library.endswith("keras"):
        root = importlib.import_module(LIBRARIES[library][0])
        kinds = (root.layers.Layer, root.regularizers.Regularizer)
        if issubclass(cls, kinds) and cls not in kinds:
            yield from layers.rows(cls, root)


def _of_function(function: Any) -> Iterator[tuple[str, Row]]:
    try:
        probe = Probe(caller(function), defaults_of(function))
    except ValueError:  # it is written in C and shows no signature
        return
    arguments = probe.find_arguments()
    if arguments is not None:
        row = probe.row(arguments)
        for first in [name for name, value in arguments.items() if isinstance(value, Floats)][:1]:
            row.variants.update(probe.forms(row, arguments, first))
        # Whole numbers that come of whole numbers show nothing.
        if row.result is not Result.DISCRETE or set(row.effects.values()) != {Effect.UNMEASURED}:
            yield "", row
