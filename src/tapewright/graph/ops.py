"""The kinds of operation that the analysis tells apart. Each framework sorts its own into these."""

from __future__ import annotations

from enum import IntEnum, auto


class Op(IntEnum):
    # These compute nothing, so they pass a gradient whether or not they are recorded.
    VARIABLE = auto()
    INPUT = auto()
    """A constant, or a value from outside."""
    IDENTITY = auto()
    """The same value or values under another name."""
    CHOICE = auto()
    """Any one of its inputs, as after a branch that could not be decided."""
    ATTRIBUTE = auto()
    """A field of an object that is not in view."""
    UNKNOWN = auto()
    """The result of code that is not followed."""
    COLLECT = auto()
    """Kept in a container, as a rollout is."""
    COPY = auto()
    """The first value of a variable."""
    ASSIGN = auto()
    """A later value of a variable or an array."""
    LABEL = auto()
    """Given to a loss as the truth."""
    KEY = auto()
    """Used as an index or a mask."""
    CONDITION = auto()
    """Used to choose a branch of Python code."""

    # Linear.
    ADD = auto()
    SUBTRACT = auto()
    NEGATE = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    SUM = auto()
    """A sum or a mean, along any axes."""
    STACK = auto()
    MOVE = auto()
    """The same numbers, read from a variable or put into another shape."""
    CAST = auto()
    RESULT = auto()
    """A value leaving a compiled function."""

    # Not linear.
    INDEX = auto()
    SELECT = auto()
    SCATTER = auto()
    """A changed copy of an array."""
    MATMUL = auto()
    MAX = auto()
    LOG = auto()
    SQUARE = auto()
    CLIP = auto()
    SQUASH = auto()
    """An activation that is flat for some inputs."""
    MAP = auto()
    """Any other function of each element."""
    SOFTMAX = auto()
    LOG_SOFTMAX = auto()
    ERROR = auto()
    """A comparison of a prediction with its target."""
    CROSS_ENTROPY = auto()
    """One that takes logits, and so holds a softmax."""
    GRADIENT = auto()
    ROUND = auto()
    HISTOGRAM = auto()
    OTHER = auto()

    # These give whole numbers or booleans.
    COMPARE = auto()
    ARGMAX = auto()
    SAMPLE = auto()
    COUNT = auto()
    """Any other discrete result."""


PASSIVE = frozenset(op for op in Op if op <= Op.CONDITION)
DISCRETE = frozenset(op for op in Op if op >= Op.COMPARE)

_NUMPY = {
    Op.IDENTITY: """numpy float item tolist astype copy float16 float32 float64 convert_to_numpy list tuple
        from_numpy""",
    Op.MOVE: "reshape flatten ravel squeeze transpose expand_dims",
    Op.STACK: "array asarray stack vstack hstack concatenate",
    Op.SUM: "sum mean average fmean fsum",
    Op.MAX: "max amax",
    Op.LOG: "log log1p",
    Op.ARGMAX: "argmax argmin argsort",
    Op.SAMPLE: "choice multinomial binomial",
    Op.COUNT: "int nonzero digitize",
}
_BY_NAME = {name: op for op, names in _NUMPY.items() for name in names.split()}


def host_op(name: str | None) -> Op:
    """What a function or method of NumPy or Python does, going by its name."""
    return _BY_NAME.get(name or "", Op.OTHER)
