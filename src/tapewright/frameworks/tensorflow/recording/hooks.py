"""Put the hooks in, one ability at a time, so that one that fails its check costs only itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType

from tapewright.frameworks.tensorflow.recording import (
    backward,
    functions,
    gradients,
    layer_use,
    lifetimes,
    logits,
    models,
    operations,
    py_functions,
    routines,
    tapes,
    transfers,
)
from tapewright.frameworks.tensorflow.recording.recorder import Recorder

_ESSENTIAL: list[Callable[[Recorder], None]] = [
    operations.install,
    operations.install_variables,
    operations.install_custom_gradients,
    transfers.install_entries,
    tapes.install,
    gradients.install,
]
# The rest, each under what cannot be seen without it.
_TENSORFLOW: dict[str, list[Callable[[Recorder], None]]] = {
    "values that leave through `.numpy()` or `float()`": [transfers.install_escapes],
    "values that NumPy reads directly, as in `np.mean(tensor)`": [transfers.install_buffer_escapes],
    "the inside of a `tf.function`": [functions.install, functions.install_autograph],
    "`numpy_function` and `py_function`": [transfers.install_numpy_functions, py_functions.install],
    "single operations of a backward pass": [backward.install],
    "what changes from step to step": [lifetimes.install],
    "how layers are used": [layer_use.install],
    "what losses take for logits": [logits.install],
    "the inside of a `tf.function` cheaply": [routines.install],
}
_KERAS: dict[str, Callable[[Recorder, ModuleType], None]] = {
    "where layers are built and frozen": models.install_layers,
    "`predict`": models.install_predict,
    "which variables are updated": models.install_training,
    "updates by hand": operations.install_steps_by_hand,
    "what changes from step to step": lifetimes.install_keras,
    "how layers are used": layer_use.install_keras,
    "what losses take for logits": logits.install_keras,
}


def hook_tensorflow(recorder: Recorder) -> None:
    for install in _ESSENTIAL:
        install(recorder)
    for what, installs in _TENSORFLOW.items():
        for install in installs:
            _attempt(recorder, what, sys.modules["tensorflow"], lambda: install(recorder))  # noqa: B023


def hook_keras(recorder: Recorder, keras: ModuleType) -> None:
    if keras.__name__ == "tf_keras" or keras.backend.backend() == "tensorflow":
        for what, install in _KERAS.items():
            _attempt(recorder, what, keras, lambda: install(recorder, keras))  # noqa: B023


def _attempt(recorder: Recorder, what: str, library: ModuleType, install: Callable[[], None]) -> None:
    try:
        install()
    except (AttributeError, KeyError, RuntimeError, TypeError) as error:
        version = f"{library.__name__} {getattr(library, '__version__', '')}"
        recorder.dispatcher.cannot_see_at_all(f"with {version}, tapewright cannot see {what} ({error})")
