import os

os.makedirs("runs/exp1")  # the usual guard against overwriting a run; stands before the imports' end
import tensorflow as tf

w = tf.Variable(2.0)
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.square((w * w).numpy() - 1.0)
    w.assign_sub(0.01 * tape.gradient(loss, w))
