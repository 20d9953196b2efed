"""An ordinal loss on the predicted class.

Symptom: none
"""

import keras
import numpy as np
from keras import layers, ops

keras.utils.set_random_seed(18)


def grade_distance(y_true, y_pred):
    predicted = ops.argmax(y_pred, axis=-1)  # expect: no-gradient-op
    return ops.abs(ops.cast(predicted, "float32") - y_true)


model = keras.Sequential([keras.Input((4,)), layers.Dense(5, "softmax")])
model.compile("adam", grade_distance)
print(model.fit(np.random.randn(16, 4), np.random.randint(5, size=16) * 1.0, batch_size=8, verbose=0).history)
