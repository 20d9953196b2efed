"""Raw scores far outside the range that they are clipped to.

Symptom: zero
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(24)
model = keras.Sequential([keras.Input((2,)), layers.Dense(1, bias_initializer=keras.initializers.Constant(40))])
optimizer = keras.optimizers.SGD(0.1)
for x in tf.random.normal((5, 8, 2)):
    with tf.GradientTape() as tape:
        chance = tf.clip_by_value(model(x), 0.01, 0.99)  # expect: zero-gradient-op
        loss = -tf.reduce_mean(tf.math.log(1 - chance))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))

# check: needs the values
