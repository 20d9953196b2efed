"""Each translation is run in TensorFlow and compared with what NumPy made of the original.

It must be refused, or raise, or give the same shape and values with a gradient, having read the same operands
in the same order. In the expressions here:

- `a`, `b` and `c` were arrays and are now tensors;
- `t` is a tensor and `ts` a list of tensors, and they leave TensorFlow in the call that reads them;
- `o` is any other operand, `i` and `j` any index, and the source shows nothing about them.
"""

import ast
import math
import re
import statistics
import warnings
from contextlib import suppress
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from tapewright.editing.files import File, NoEditError
from tapewright.frameworks.tensorflow.edits.translation import Translator, Was
from tapewright.frameworks.tensorflow.equivalents import CONVERSIONS, FUNCTIONS, METHODS, RETURNS

IMPORTS = "import keras, math, numpy, numpy as np, scipy, statistics, tensorflow as tf, tensorflow\n"
RANKS = [
    [()],
    [(1,), (3,)],
    [(1, 1), (3, 1), (2, 3), (3, 3)],
    [(3, 3, 3), (2, 1, 3)],
    [(2, 3, 1, 2), (2, 2, 2, 2)],
]
SHAPES = [shape for shapes in RANKS for shape in shapes]
ROUNDS = 1
"""Raise it for a longer search."""
TOLERANCES = {"float16": 3e-2, "float32": 1e-4, "float64": 1e-6}

# SciPy is no dependency, so its two functions stand here by their definitions.
SPECIAL = SimpleNamespace(
    expit=lambda x: 1 / (1 + np.exp(np.negative(x))),
    logsumexp=lambda a, axis=None, *, keepdims=False: np.log(np.sum(np.exp(a), axis, keepdims=keepdims)),
)
MODULES = {
    "keras": tf.keras,
    "math": math,
    "scipy": SimpleNamespace(special=SPECIAL),
    "statistics": statistics,
}
MODULES |= {"np": np, "numpy": np, "tf": tf, "tensorflow": tf}


def listed(text):
    return re.split(r" \| |\n +", text.strip())


@cache
def translated(source):
    """The last statement of the source in TensorFlow, or None if it is refused."""
    file = File("a.py", IMPORTS + source, ast.parse(IMPORTS + source))
    readers = [file.parents[node] for node in file.parents if getattr(node, "id", "") in ("t", "ts", "net")]
    escapes = {file.parents[node] if isinstance(node, ast.Attribute) else node for node in readers}
    translator = Translator(file, escapes, {}, lambda call, arguments: None, dict.fromkeys("abc", Was.ARRAY))
    with suppress(NoEditError):
        return translator.translate(file.tree.body[-1].value).text
    return None


class Scope(dict):
    """Globals that note each read of an operand."""

    def __init__(self, operands):
        super().__init__(MODULES | operands)
        self.operands, self.reads = operands, []

    def __getitem__(self, name):
        self.reads += [name] * (name in self.operands)
        return super().__getitem__(name)


def evaluated(setup, expression, operands):
    """The value and the operands that were read, or None if it raises."""
    scope = Scope(operands)
    exec(compiled(setup, "exec"), scope)
    code = compiled(expression, "eval")
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return eval(code, scope), scope.reads
    return None


@cache
def compiled(source, mode):
    return compile(source, "a.py", mode)


def agrees(source, operands, *, meaning=None):
    """True if both give a value, False if only NumPy does, and None if there is nothing to compare."""
    setup, _, expression = source.rpartition("; ")
    after = translated(source)
    if after is None:
        return None
    tensors = {name: tf.constant(operands[name]) for name in "abct"}
    tensors["ts"] = [tensors["t"], tensors["t"] * 2]
    operands = operands | {"t": tensors["t"], "ts": tensors["ts"]}
    old = evaluated(setup, meaning or expression, operands)
    if not old or isinstance(old[0], complex):  # Python's own floats have complex roots
        return None
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        new = evaluated(setup, after, operands | tensors)
    if not new:
        return False
    story = f"{expression} became {after}, and `a` had the shape {operands['a'].shape}"
    assert new[1] == old[1], f"other reads: {story}"
    assert shape_of(new[0]) == shape_of(old[0]), f"another shape: {story}"
    types = f"{source} {operands['a'].dtype}"
    tolerance = max(limit for name, limit in TOLERANCES.items() if name in types)
    assert are_close(flat(new[0]), flat(old[0]), tolerance), f"other values: {story}"
    outputs = [x for x in tf.nest.flatten(new[0]) if tf.is_tensor(x) and x.dtype != tf.bool]
    try:
        gradients = outputs and tape.gradient(outputs, tf.nest.flatten(tensors))
    except tf.errors.InvalidArgumentError:
        return False
    assert not outputs or any(each is not None for each in gradients), f"no gradient: {story}"
    return True


def are_close(got, wanted, tolerance):
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    return np.allclose(got, wanted, tolerance, tolerance * scale, equal_nan=True)


def flat(value):
    return np.concatenate([[], *map(np.ravel, tf.nest.flatten(value))])


def shape_of(value):
    if not isinstance(value, list | tuple):
        return tuple(np.shape(value))
    inner = [shape_of(item) for item in value]
    return (len(value), *(inner[0] if len(set(inner)) == 1 else inner))


def floats(random, shape, dtype="float32"):
    """Distinct, of both signs, and exact in every float type."""
    steps = random.permutation(np.arange(-63, 64, 2))[: math.prod(shape)]
    return (steps / 32).reshape(shape).astype(dtype)


def other(random, shape):
    values = floats(random, shape, "float64")
    choices = [values, values.tolist(), (values * 2).astype(int), values > 0, 2, -1, 0.5, True]
    return choices[random.integers(len(choices))]


@cache
def ordinary(shape, dtype="float32"):
    random = np.random.default_rng(0)
    return {name: floats(random, shape, dtype) for name in "abcto"}


def drawn(random, shape):
    """Operands of one float type, whose shapes may differ, and one of any type."""
    dtype = random.choice(list(TOLERANCES))
    second, third = (SHAPES[random.integers(len(SHAPES))] if random.random() < 0.3 else shape for _ in "bc")
    shapes = {"a": shape, "t": shape, "b": second, "c": third}
    return {name: floats(random, shapes[name], dtype) for name in shapes} | {"o": other(random, second)}


def count_agreements(*sources):
    """Checks each source at every rank. The source seeds its own operands, so a failure stands alone."""
    count = 0
    for source in filter(translated, sources):
        random = np.random.default_rng(list(source.encode()))
        for shapes in RANKS * ROUNDS:
            count += bool(agrees(source, drawn(random, shapes[random.integers(len(shapes))])))
    return count


# Every function is tried with all of these, so a new row in a table is tested as soon as it is written.
AXES = ["0", "1", "-1", "3", "None", "()", "(0,)", "(0, 1)", "(-1, 0)", "(0, 2, 1)"]
FURTHER = listed("""
    b | o | b, c | o, b | b, o | -1, 1 | 1, -1 | None, 0.5 | 0.5, None | 0, None, None, True | 2 | 1, 0
    2, 0, 1 | 3, -1, 1 | (-1, 1) | [2, 1] | [1, 0] | *[0] | **{'axis': 0} | keepdims=True
    -1, keepdims=True | keepdims=True, axis=(0, -1) | axis=0, keepdims=False | ddof=1 | dtype=int
    initial=2 | n=2 | offset=1 | ord=1 | order='F' | weights=b | where=False
""")
FURTHER += ["", *AXES, *(f"axis={axis}" for axis in AXES)]
FIRST = ["abs(a)", "[a, b]", "[a]", "(x for x in a)", "a.tolist()", "abs(a).max()"]
EINSUMS = listed("""
    'ii', a | 'ij->j', a | 'ji', a | 'i...', a | 'ij,jk', a, b | '...i,...i', a, b | 'i,i,i', a, b, c
""")
SPECIAL_CALLS = {
    "numpy.einsum": [*EINSUMS, "'aB', a", "'ij,ij->i', a, o", "a, [1, 0]"],
    "numpy.fft.irfft": ["np.fft.rfft(a)", "np.fft.rfft(a), 3", "np.fft.rfft(a), axis=0"],
    "numpy.where": ["a > 0, a, b", "a > b, 0, a", "o, a, b", "a * 2 <= o, o, b", "a > 0"],
}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_functions(function):
    calls = [f"a, {rest}" for rest in FURTHER] + ["o, a"]
    calls += [f"{first}, {rest}" for first in FIRST for rest in ("", "b", "axis=-1")]
    assert count_agreements(*(f"{function}({call})" for call in calls + SPECIAL_CALLS.get(function, [])))


@pytest.mark.parametrize("function", sorted(FUNCTIONS.keys() - SPECIAL_CALLS.keys()))
def test_a_plain_call_raises_only_where_tensorflow_needs_another_rank(function):
    source = f"{function}({', '.join(['abs(a)', 'b', 'c'][: FUNCTIONS[function].operands])})"
    raising = [rank for rank in range(5) if agrees(source, ordinary((2,) * rank)) is False]
    assert raising == {"numpy.matmul": [1]}.get(function, [])


@pytest.mark.parametrize("method", METHODS)
def test_methods(method):
    assert count_agreements(*(f"a.{method.lstrip('.')}({rest})" for rest in FURTHER))


DTYPES = listed("""
    float | np.float16 | np.float32 | 'float64' | tf.float32 | int | np.int64 | 'uint8' | bool | o
""")
CONVERTING = [
    *("", "0", "1", "-1", "1, 0", "(0, 1)", "ndmin=2", "copy=True", "shape=[1]", "None, [1]"),
    *DTYPES,
    *(f"dtype={dtype}" for dtype in DTYPES),
]


@pytest.mark.parametrize("name", sorted(CONVERSIONS | RETURNS))
def test_conversions(name):
    if name.startswith("."):
        calls = [f"{value}{name}({rest})" for value in "at" for rest in CONVERTING]
    else:
        calls = [f"{name}({value}, {rest})" for value in ("a", "t", "ts", "[a, b]") for rest in CONVERTING]
    assert count_agreements(*(f"{call} * 2" for call in calls)) or count_agreements(*calls)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("source", ["a.astype('{}')", "np.array(a, np.{})", "tf.constant(a, dtype=tf.{})"])
def test_a_cast_keeps_its_type(source, dtype):
    for given in TOLERANCES:
        value, _ = evaluated("", translated(source.format(dtype)), {"a": tf.ones(2, given)})
        assert value.dtype.name == dtype


@pytest.mark.parametrize(
    ("source", "meaning"), [("float(t)", "t.numpy().item()"), ("math.exp(a)", "math.exp(a.item())")]
)
@pytest.mark.parametrize("rank", range(5))
def test_an_array_of_one_entry_becomes_a_number(source, meaning, rank):
    """NumPy allowed it at every rank until version 2.4."""
    assert agrees(source, ordinary((1,) * rank), meaning=meaning)


INDICES = listed("""
    0 | -1 | 0, -1 | 1: | ::-1 | -9:9:2 | 2:0:-1 | :0 | None | ... | () | True | 0, True | :, 0
    ..., None | None, ..., -1 | 1:, ::-2 | (0, 1) | (0, 1), | :, (0, 1) | [] | [0] | [0, 1] | [1, 1, 0]
    [0, -1] | [[0, 1], [1, 0]] | [True, False] | [True, False, True] | range(2) | np.arange(2)
    np.array([[0], [1]]) | np.array([True, False]) | [n for n in (1, 0)] | a > 0 | :, [0, 1] | ..., [1, 0]
    [1, 0], : | [1, 0], ... | [1, 0], 0 | [1, 0], None | [1, 0], 1: | 0, :, [0, 1] | [0, 1], :, [1, 0]
    [0, 1], [1, 0] | [0], [1, 0] | [0, 1], [1, 0], [0, 0] | np.arange(1, 3), [0, 1]
    np.arange(2)[:, None], [0, 1] | np.argmax(a) % 1 | :, a.argmin() % 1
""")
BASIC = [0, -1, np.int64(1), None, ..., slice(1, None), (0, 1), (slice(None), 0)]
POSITIONS = [[0], [1, 0], [1, 0, 0], [0, -1], [[1], [0]], [[0, 1], [1, 0]]]
HELD = [*BASIC, *POSITIONS, *map(np.array, POSITIONS), tf.constant([1, 0])]
MASKS = [[True, False], np.array([False, True]), np.array([True, False, True]), np.eye(3, dtype=bool)]


@pytest.mark.parametrize("index", INDICES)
def test_an_index_that_is_written_out(index):
    sources = [f"a[{index}]", f"(a * o)[{index}]"]
    if ":" not in index and "a" not in re.findall(r"\w+", index):
        sources += [f"k = {index}; a[k]", f"k = {index}; a[:, k]"]
    count_agreements(*sources)


BY_NAME = listed("""
    a[i] | a[:, i] | a[..., i] | a[0, i] | a[0][i] | a[i, j] | a[np.array(i)] | a[:, list(i)]
    a[np.arange(len(a)), i] | a[np.arange(len(i)), i] | a[np.arange(1), i] | a[range(1, 3), i]
    a[i, np.arange(2)] | k = np.arange(2); a[k, i] | a[np.array(i), j] | a.item(i)
""")


@pytest.mark.parametrize("source", BY_NAME)
def test_an_index_that_is_held_in_a_name(source):
    is_paired = "," in source and ("range" in source or "array" in source)
    held = product(
        HELD + MASKS * (not is_paired), HELD[::5] if "j" in source else [0], [(3,), (2, 2), (3, 2, 3)]
    )
    assert True in [agrees(source, ordinary(shape) | {"i": i, "j": j}) for i, j, shape in held]


@pytest.mark.xfail(strict=True, reason="beside another index, TensorFlow reads these as zeros and ones")
@pytest.mark.parametrize(("source", "mask"), [("a[np.arange(2), i]", [False, True]), ("a[:, i]", True)])
def test_booleans_that_the_source_does_not_show(source, mask):
    agrees(source, ordinary((2, 2)) | {"i": mask})


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "**", "@", ">", "<=", "==", "and", "or"])
def test_operators(operator):
    sides = ["a", "o", "2", "[1.0, 2.0, 3.0]", "[a.sum()]", "b.tolist()"]
    pairs = [pair for pair in product(sides, repeat=2) if not set(pair) <= set(sides[1:4])]
    count_agreements(*(f"{left} {operator} {right}" for left, right in pairs))


# What was an array, a list or a number is now a tensor. Whatever reads it next must not notice.
VALUES = listed("""
    a | a.T | a.copy() | a.tolist() | a.tolist()[0] | a.tolist()[:2] | a.item(0) | np.array(ts)
    np.array(t) | list(a) | [a, b] | [[a, b], [b, a]][0] | [*a] | [x * 2 for x in a] | [a, b][:1]
    [x for x in a.tolist()][0] | list(zip(a, b))[0] | ([a] + [b]) | (a if b.sum() > 0 else -a) | (a > 0)
""")
READERS = listed("""
    {} * 2 | {} + [1.0] | {} * 0.5 | {} - c | {}[0] | {}[[0, 0]] | {}[::-1] * 2 | np.array({}) * 2
    np.concatenate({}) | np.mean({}) | {}.sum() | {}.T | {}.size | {}.shape[0] | {}.real | len({})
    sum({}) | sum({}, []) | max({}) | min({}, key=np.sum) | abs({}) | sorted({}) | not {} | -{}
    [x + x for x in {}] | [x[[0, 0]] for x in {}] | [x for x in {} if np.all(x > 0)] | {} == c.tolist()
    [x * c[n] for n, x in enumerate({})] | [float(x * y) for x, y in zip({}, (2, 3))]
    {{n: x[[0, 0]] for n, x in enumerate({})}}[0] | [(y := {}), y * 2][1] | np.add(*{})
    [x == [1.0] for x in {}] | [x for x in {} if x > 0]
""")


@pytest.mark.parametrize("reader", READERS)
def test_whatever_reads_a_translated_value(reader):
    for value, shape in product(VALUES, [(), (3,), (2, 1), (2, 2, 2)]):
        agrees(reader.format(value), ordinary(shape))


BY_RANKS = {
    range(5): listed("""
        np.exp(a) | np.log(a) | np.mean(a) | np.ravel(a) | np.squeeze(a) | np.std(a) | np.transpose(a)
        np.dot(a, b) | np.maximum(a, b) | np.outer(a, b) | np.power(a, b) | np.subtract(a, b)
        np.clip(a, b, c) | np.where(a > 0, a, 0) | np.linalg.norm(a) | a.reshape(-1) | a.item(-1)
        a * a.size | (a > 0) * 1.0 * a
    """),
    range(1, 5): listed("""
        np.concatenate(a[None]) | np.fft.rfft(a) | a[[1, 0]] | a[a > 0] | a[..., [1]] | sum(a)
        a.var(-1, keepdims=True)
    """),
    range(2, 5): listed("""
        a @ b | np.trace(a) | a[np.arange(2), [1, 0]] | a[:, [1]] | np.linalg.norm(a, axis=(0, -1))
        np.linalg.inv(a)
    """),
    range(1, 2): listed("""
        max(a) | statistics.pstdev(a.tolist()) | math.fsum(x for x in a)
    """),
}


@pytest.mark.parametrize(
    ("source", "ranks"), [(each, ranks) for ranks in BY_RANKS for each in BY_RANKS[ranks]]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_ordinary_input_is_translated_and_does_not_raise(source, ranks, dtype):
    assert all(agrees(source, ordinary((2,) * rank, dtype)) for rank in ranks)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("t.numpy().mean(axis=0)", "tf.reduce_mean(t, axis=0)"),
        ("a.T.reshape(-1, 2)", "tf.reshape(tf.transpose(a), [-1, 2])"),
        ("np.log(np.clip(t, 0.1, 1)) / len(a)", "tf.math.log(tf.clip_by_value(t, 0.1, 1)) / len(a)"),
        ("np.clip(a, 1 - o, 1 + o)", "tf.minimum(tf.maximum(a, 1 - o), 1 + o)"),
        ("np.clip(a, 0, None)", "tf.maximum(a, 0)"),
        ("np.where(a > 0, a, 0)", "tf.where(a > 0, a, 0)"),
        ("np.concatenate([a, b])", "tf.concat([a, b], axis=0)"),
        ("float(a.sum() + b.max()) * 2", "(tf.reduce_sum(a) + tf.reduce_max(b)) * 2"),
        ("float(a.sum()\n + 1)", "(tf.reduce_sum(a)\n + 1)"),
        ("float(t)", "tf.squeeze(t)"),
        ("t = tf.Variable(0.2); math.log(t)", "tf.math.log(t)"),
        ("t = len(o); float(t)", "float(t)"),
        ("tf.constant([[-t.numpy(), 0], [1, a]])", "tf.stack([[-t, 0], [1, a]])"),
        ("tf.constant(a)", "a"),
        ("a.astype('float64')", "tf.cast(a, tf.float64)"),
        ("point64 = np.float32; a.astype(point64)", "tf.cast(a, tf.float32)"),
        ("a.item(1)", "tf.reshape(a, [-1])[1]"),
        ("a[[0, 2]]", "tf.gather(a, [0, 2])"),
        ("k = [0, 2]; a[:, k]", "tf.gather(a, k, axis=1)"),
        ("a[np.arange(n), i]", "tf.gather_nd(a, tf.stack([np.arange(n), i], axis=-1))"),
        ("a[i]", "a[i, ...]"),
        ("[a[n] for n in range(3)]", "[a[n] for n in range(3)]"),
        ("k = o > 0; a[k]", "a[k]"),
        ("a[b.argmax(), 0]", "a[b.numpy().argmax(), 0]"),
        ("a * (a > 0).astype(int)", "a * (a.numpy() > 0).astype(int)"),
        ("net.predict(o, verbose=0)[:, 0]", "net(o)[:, 0]"),
        ("net.predict(batch_size=len(o), x=o)", "net(o)"),
        ("net.predict([a, o], 32)", "net([a, o])"),
        ("net.get_weights()[0]", "net.weights[0]"),
    ],
)
def test_the_code_reads_as_a_person_would_write_it(before, after):
    assert translated(before) == after


REFUSED = listed("""
    np.argmax(t) | np.sort(a) | a.argmax() | int(a) | round(a) | a // 2 | statistics.median(a)
    np.std(a, ddof=1) | np.mean(a, 0, float) | np.linalg.norm(a, 1) | np.sum(*a) | np.sum(a, **o)
    a.astype(np.int64) | a.astype(bool) | a.astype(o) | np.array(t, ndmin=2) | a[[0, -1]] | a.tolist() * 2
    a.tolist().count(0) | net.predict(o, steps=1) | net.predict(o, callbacks=i)
    net.predict(o, verbose=next(i)) | net.predict(*o) | net.predict(o, **i)
""")


@pytest.mark.parametrize("source", REFUSED)
def test_what_has_no_equal_is_refused(source):
    assert translated(source) is None


def test_what_tolist_gave_is_not_extended_in_place():
    text = "rows = y\nrows += [1.0]\n"
    file = File("a.py", text, ast.parse(text))
    translator = Translator(file, set(), {}, lambda call, arguments: None)
    with pytest.raises(NoEditError):
        translator.bind(file.tree.body[0].targets[0], Was.NESTED)
