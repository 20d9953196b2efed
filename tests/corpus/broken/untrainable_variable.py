"""A variable made with trainable=False is handed to the optimizer.

Symptom: some-none
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(39)
scale = tf.Variable(1.0, name="scale")
temperature = tf.Variable(2.0, trainable=False, name="temperature")  # expect: unwatched
optimizer = keras.optimizers.SGD(0.1)
for logits in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:  # accept: unwatched
        loss = -tf.reduce_mean(tf.nn.log_softmax(scale * logits / temperature)[:, 0])
    optimizer.apply_gradients(zip(tape.gradient(loss, [scale, temperature]), [scale, temperature]))
    print(float(loss))
