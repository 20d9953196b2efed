"""What the functions and classes of TensorFlow and Keras do to a gradient, for the interpreter.

Importing a module here enters its handlers in the interpreter's registry.
"""

from importlib import import_module

from tapewright.frameworks.tensorflow import calls
from tapewright.frameworks.tensorflow.library.idiom import IDIOM
from tapewright.frameworks.tensorflow.library.lone_classes import may_define_one, trial_of

for _name in ("control", "datasets", "models", "probability", "refitting", "spellings"):
    import_module(f"{__name__}.{_name}")

TRAINING_CALLS: tuple[str, ...] = (
    *calls.NAMES,
    "compile",
    "implicit_gradients",
    "implicit_value_and_gradients",
)

__all__ = ["IDIOM", "TRAINING_CALLS", "may_define_one", "trial_of"]
