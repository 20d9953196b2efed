"""Per-task gradients with zeros for the other task's head, projected and summed."""

import tensorflow as tf

tf.random.set_seed(18)
shared, *heads = weights = [tf.Variable(tf.random.normal(shape)) for shape in [(3, 4), (4, 1), (4, 1)]]
for _ in range(4):
    x = tf.random.normal((8, 3))
    with tf.GradientTape(persistent=True) as tape:
        losses = [tf.reduce_mean((tf.tanh(x @ shared) @ head - x[:, k, None]) ** 2) for k, head in enumerate(heads)]
    first, second = (tape.gradient(loss, weights, unconnected_gradients="zero") for loss in losses)
    conflict = min(float(tf.reduce_sum(first[0] * second[0])), 0.0)
    first[0] -= conflict / tf.reduce_sum(second[0] ** 2) * second[0]
    for w, a, b in zip(weights, first, second):
        w.assign_sub(0.05 * (a + b))
    print([float(loss) for loss in losses])
