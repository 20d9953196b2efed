"""A compiled simulation keeps its state in a variable.

Symptom: none
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(12)
drag, speed = tf.Variable(0.3, name="drag"), tf.Variable(0.0, trainable=False)
optimizer = keras.optimizers.SGD(0.01)


@tf.function
def step():
    speed.assign(5.0)
    with tf.GradientTape() as tape:
        for _ in range(3):
            speed.assign_sub(0.1 * drag * speed)  # expect: variable-copy
        loss = (speed - 3.0) ** 2
    optimizer.apply_gradients(zip(tape.gradient(loss, [drag]), [drag]))
    return loss


print(float(step()))
