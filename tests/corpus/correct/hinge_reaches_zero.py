"""A separable problem: the hinge loss and all its gradients become zero and stay there."""

import tensorflow as tf

w, b = tf.Variable([0.0, 0.0]), tf.Variable(0.0)
x = tf.constant([[2.0, 1.0], [1.5, 2.0], [-2.0, -1.0], [-1.0, -2.5]])
y = tf.constant([1.0, 1.0, -1.0, -1.0])
for _ in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.relu(1 - y * (tf.linalg.matvec(x, w) + b)))
    dw, db = tape.gradient(loss, [w, b])
    w.assign_sub(0.5 * dw)
    b.assign_sub(0.5 * db)
    print(float(loss))
