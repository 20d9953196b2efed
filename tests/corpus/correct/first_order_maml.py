"""First-order MAML: the gradient of an adapted copy updates the original."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(15)
meta = keras.Sequential([keras.Input((1,)), layers.Dense(8, "tanh"), layers.Dense(1)])
learner, optimizer = keras.models.clone_model(meta), keras.optimizers.Adam(0.01)


def gradients(model, x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    return loss, tape.gradient(loss, model.trainable_variables)


for phase in (0.0, 1.0, 2.0):
    support, query = tf.random.uniform((2, 8, 1), -3, 3)
    _, inner = gradients(meta, support, tf.sin(support + phase))
    for copy, original, grad in zip(learner.trainable_variables, meta.trainable_variables, inner):
        copy.assign(original - 0.1 * grad)
    loss, outer = gradients(learner, query, tf.sin(query + phase))
    optimizer.apply_gradients(zip(outer, meta.trainable_variables))
    print(float(loss))

# check: unknown
