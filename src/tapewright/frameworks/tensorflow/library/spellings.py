"""The many spellings of TensorFlow and Keras names, reduced to one each."""

import re
from collections.abc import Iterator

from tapewright.frameworks.tensorflow.library.idiom import IDIOM
from tapewright.interpret.symbols import PLAIN_DECORATORS, SPELLINGS, Symbol

_SAME = {
    "tf": "tensorflow tf.compat.v1 tf.compat.v2 tf.contrib.eager tf.math tf.nn tf.linalg "
    "tf.dtypes tf.signal keras.ops keras.activations tf.experimental.numpy "
    "tf.python.ops.nn tf.python.ops.nn_ops tf.python.ops.math_ops tf.python.ops.array_ops",
    "tf.random": "keras.random",
    "keras": "tf.keras tf_keras tf.python.keras tf.contrib.keras",
    "keras.losses": "tf.losses keras.objectives",
    "keras.metrics": "tf.metrics",
    "keras.optimizers": "tf.optimizers",
    "keras.layers": "keras.layers.core keras.layers.convolutional keras.layers.pooling",
    "keras.layers.Layer": "keras.Layer",
    "keras.losses.Loss": "keras.Loss",
    "keras.metrics.Metric": "keras.Metric",
    "keras.Input": "keras.layers.Input",
    "keras.Model": "keras.models.Model",
    "keras.Sequential": "keras.models.Sequential",
    "tfp": "tensorflow_probability tfp.python",
    "tf.Module": "sonnet.Module",
    "tf.function": "tf.defun",
    "tf.GradientTape": "tf.autodiff.GradientTape tf.python.eager.backprop.GradientTape",
}
SPELLINGS.update({other: name for name, others in _SAME.items() for other in others.split()})

_LAYERS = (
    "Layer Dense Conv1D Conv2D Conv2DTranspose Flatten Dropout Lambda Activation BatchNormalization "
    "LSTM GRU Embedding Concatenate Reshape MaxPooling2D Softmax"
)
IDIOM.undeclared.update({name: f"keras.layers.{name}" for name in _LAYERS.split()})
IDIOM.undeclared.update({name: f"keras.{name}" for name in ("Input", "Model", "Sequential", "layers")})
IDIOM.undeclared.update({name: name for name in ("tf", "keras", "tfp")})
IDIOM.undeclared.update(
    tfe="tf", tensorflow="tf", K="keras.backend", tfd="tfp.distributions", tfb="tfp.bijectors"
)
PLAIN_DECORATORS.extend(["keras.", "tf."])

_FIRST = "compat.v1."
_TABLES = {
    r"tensorflow_probability(\.python)?": "tfp",
    r"(tf|tensorflow)(\.compat\.v[12]|\.python|\.contrib)?\.keras": "keras",
    r"tensorflow(\.compat\.v2)?|tf\.compat\.v2": "tf",
    r"numpy": "np",
}
_PREFIXES = [(re.compile(rf"({prefix})(?=\.)"), library) for prefix, library in _TABLES.items()]


def names_in_tables(symbol: Symbol) -> Iterator[str]:
    """The name as it was written, and then what it means in programs for older versions."""
    written = symbol.written
    for prefix, library in _PREFIXES:
        if found := prefix.match(written):
            written = library + written[found.end() :]
            break
    yield written
    library, _, name = written.partition(".")
    if library == "keras":
        yield f"tf_keras.{name}"
    elif name.startswith(("python.", "contrib.")):
        yield from (f"tf.{_FIRST}{space}{symbol.last}" for space in ("", "nn.", "math."))
    elif library == "tf":
        yield f"tf.{name.removeprefix(_FIRST)}" if name.startswith(_FIRST) else f"tf.{_FIRST}{name}"
