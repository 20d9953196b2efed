"""Gauss-Newton with jacobian, a Hessian, and a contractive penalty from batch_jacobian."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(36)
t = tf.linspace(0.0, 1.0, 6)
theta = tf.Variable([1.0, -0.5])
for _ in range(2):
    with tf.GradientTape(persistent=True) as tape:
        misfit = theta[0] * tf.exp(theta[1] * t) - 2 * tf.exp(-t)
    jacobian = tape.jacobian(misfit, theta, experimental_use_pfor=False).numpy()
    theta.assign_sub(np.linalg.lstsq(jacobian, misfit.numpy(), rcond=None)[0])
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        energy = tf.reduce_sum(theta**4)
    slope = inner.gradient(energy, theta)
print(outer.jacobian(slope, theta).numpy().tolist())

w, x = tf.Variable(tf.random.normal((3, 2))), tf.random.normal((4, 3))
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        inner.watch(x)
        code = tf.tanh(x @ w)
    penalty = tf.reduce_sum(inner.batch_jacobian(code, x) ** 2)
print(outer.gradient(penalty, w).numpy().tolist())
