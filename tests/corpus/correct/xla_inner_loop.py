"""Several updates inside one XLA-compiled loop, through a nested function."""

import tensorflow as tf

tf.random.set_seed(32)
w, b = tf.Variable(tf.random.normal((3, 1))), tf.Variable(0.0)


@tf.function
def predict(x):
    return x @ w + b


@tf.function(jit_compile=True)
def train(batches):
    loss = 0.0
    for x in batches:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((predict(x) - x[:, :1]) ** 2)
        grads = tape.gradient(loss, {"w": w, "b": b})
        w.assign_sub(0.1 * grads["w"])
        b.assign_sub(0.1 * grads["b"])
    return loss


for _ in range(2):
    print(float(train(tf.random.normal((4, 8, 3)))))
