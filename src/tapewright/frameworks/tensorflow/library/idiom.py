"""The methods and attributes that values have in a program written for TensorFlow or Keras."""

from tapewright.frameworks.tensorflow import calls
from tapewright.interpret.core import Idiom
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, imported_modules

_PACKAGES = (calls.NAME, "keras", "tf_keras", "tensorflow_probability", "sonnet")


class _TensorFlow(Idiom):
    package = calls.NAME

    def claim(self, document: Document) -> int:
        if not any(name.partition(".")[0] in _PACKAGES for name in imported_modules(document)):
            return 0
        return 4 if calls_named(document, ["GradientTape"]) else 2


IDIOM = _TensorFlow()
METHODS, ATTRIBUTES = IDIOM.methods, IDIOM.attributes
IDIOM.weight_lists.update(["trainable_variables", "trainable_weights"])
