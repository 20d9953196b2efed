"""A hypernetwork's output is assigned to a layer's kernel.

Symptom: some-none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(13)
hyper = keras.Sequential([keras.Input((2,)), layers.Dense(3)])
main = layers.Dense(1)
main.build((None, 3))
weights, optimizer = [*hyper.trainable_weights, main.bias], keras.optimizers.SGD(0.1)
for x in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:
        main.kernel.assign(tf.transpose(hyper(tf.ones((1, 2)))))  # expect: variable-copy
        loss = tf.reduce_mean((main(x) - x[:, :1]) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss))
