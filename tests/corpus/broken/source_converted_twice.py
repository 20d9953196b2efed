"""The source is a second conversion of the array that the model saw.

Symptom: none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(40)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
sample = np.random.rand(2, 3).astype("float32")
inputs = tf.convert_to_tensor(sample)  # expect: wrong-sources
with tf.GradientTape() as tape:
    tape.watch(inputs)  # accept: wrong-sources
    output = model(sample)  # accept: wrong-sources
print(tape.gradient(output, inputs).numpy())  # accept: wrong-sources
