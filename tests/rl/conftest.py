from types import SimpleNamespace
from unittest.mock import patch

import pytest
import tensorflow as tf

from tapewright.rl.learning import program


@pytest.fixture(scope="module")
def without_xla():
    """For tests of what surrounds the updates. The graphs stay the same, and XLA takes seconds for each."""

    def function(step, **options):
        return tf.function(step, **options | {"jit_compile": False})

    with patch.object(program, "tf", SimpleNamespace(**vars(tf) | {"function": function})):
        yield
