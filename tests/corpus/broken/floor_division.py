"""Floor division where true division was meant.

Symptom: none
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(22)
price = tf.Variable([3.0, 7.0], name="price")
optimizer = keras.optimizers.SGD(0.1)
for _ in range(2):
    with tf.GradientTape() as tape:
        squares = tf.reduce_sum((price - 5.5) ** 2)
        loss = squares // 2  # expect: no-gradient-op
    optimizer.apply_gradients([(tape.gradient(loss, price), price)])
    print(float(loss))
