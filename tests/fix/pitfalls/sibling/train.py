import tensorflow as tf
from agent import q_values, w

for step in range(5):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((q_values(tf.ones((1, 1))) - 3.0) ** 2)
    w.assign_sub(0.1 * tape.gradient(loss, w))
