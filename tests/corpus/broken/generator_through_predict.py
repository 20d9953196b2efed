"""The generator's samples come from predict.

Symptom: none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(9)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(3)])
critic = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1)])
optimizer = keras.optimizers.Adam()
for noise in np.random.randn(2, 8, 2).astype("float32"):
    with tf.GradientTape() as tape:
        fakes = generator.predict(noise, batch_size=8, verbose=0)  # expect: predict
        loss = tf.reduce_mean(tf.nn.softplus(-critic(fakes)))
    optimizer.apply_gradients(zip(tape.gradient(loss, generator.trainable_weights), generator.trainable_weights))
    print(float(loss))
