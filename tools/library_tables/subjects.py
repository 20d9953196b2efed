"""Everything that is measured, under each of its public names."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import operator
import re
import signal
from collections.abc import Container, Iterator
from typing import Any

import keras

from tapewright.frameworks.tensorflow.library.table import Effect, Result, Row
from tools.library_tables import layers, samples
from tools.library_tables.probing import REQUIRED, Probe, caller, defaults_of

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

# These are not called: they print, touch files, change the state of the process or may never end.
_NOT_CALLED = re.compile(
    r"(?!set_diag)(get|make|set|enable|disable|executing|inside|import|load|add_to|reset|clear|register|assert|experimental"
    r"|initialize|manual|show|batch_set|batch_get|check|verify|print|save|from(?=[a-z]))(_\w*)?"
    r"|\w*(scope|variable|placeholder|assign|rnn|dependencies|serialize|print|session|function|func|update_add"
    r"|update_sub|_file|_phase)\w*|(set|load|save|from|gen)[a-z]+|device|test|info|Assert|Print|disp|memmap"
    r"|non_max_suppression_padded|(en|de)code_\w+"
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


def measure(
    library: str, names: list[str], subject: Any, only: Container[str] | None = None
) -> dict[str, Row]:
    """The rows of one function or class, each under its names. `only` limits the methods, as `.mean`."""
    keras.utils.set_random_seed(0)
    rows = _of_class(library, subject, only) if inspect.isclass(subject) else _of_function(names[0], subject)
    if library in ("np", "math"):  # all the others take a tensor out of TensorFlow
        rows = ((suffix, row) for suffix, row in rows if _keeps_a_tensor(row))
    found = {}
    with _time_limit():
        for suffix, row in rows:
            found[" ".join(name + suffix for name in names)] = row
    return found


def _keeps_a_tensor(row: Row) -> bool:
    return row.result is not Result.HOST and Effect.PASSES in row.effects.values()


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


def _of_class(library: str, cls: Any, only: Container[str] | None) -> Iterator[tuple[str, Row]]:
    if library == "tfp":
        from tools.library_tables import probability

        if issubclass(cls, probability.tfd.Distribution | probability.tfb.Bijector):
            yield from probability.rows(cls, only)
    elif library.endswith("keras"):
        root = importlib.import_module(LIBRARIES[library][0])
        kinds = (root.layers.Layer, root.regularizers.Regularizer)
        if issubclass(cls, kinds) and cls not in kinds and not issubclass(cls, root.metrics.Metric):
            yield from layers.rows(cls, root)


def _of_function(name: str, function: Any) -> Iterator[tuple[str, Row]]:
    try:
        defaults = defaults_of(function)
    except ValueError:  # it is written in C and shows no signature
        return
    example = samples.EXAMPLES.get(name) or samples.EXAMPLES.get(name.rpartition(".")[2], {})
    defaults |= dict.fromkeys(example.keys() & defaults.keys(), REQUIRED)
    probe = Probe(caller(function), defaults, lambda p: [example[p]] if p in example else samples.named(p))
    if (arguments := probe.find_arguments()) is None:
        return
    row = probe.row(arguments)
    for first in [each for each, value in arguments.items() if isinstance(value, samples.Floats)][:1]:
        row.variants.update(probe.forms(row, arguments, first))
    is_discrete = row.result is Result.DISCRETE
    if is_discrete and set(row.effects.values()) == {Effect.UNMEASURED}:
        return  # whole numbers that come of whole numbers show nothing
    # What this call did not use, one with other options may.
    unused = [each for each, effect in row.effects.items() if effect is Effect.UNUSED]
    row.effects.update(dict.fromkeys(unused, Effect.NONE if is_discrete else Effect.UNMEASURED))
    yield "", row
