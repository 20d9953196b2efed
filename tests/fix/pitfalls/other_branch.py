import sys

import tensorflow as tf


class Tuner:
    def __init__(self, learn):
        self.learn = learn
        if learn:
            self.log_t = tf.Variable(0.0)
            self.t = tf.exp(self.log_t)
        else:
            self.t = 0.2

    def step(self):
        with tf.GradientTape() as tape:
            loss = tf.square(self.t - 3.0)
        if self.learn:
            self.log_t.assign_sub(0.01 * tape.gradient(loss, self.log_t))


tuner = Tuner("--learn" in sys.argv)
for _ in range(3):
    tuner.step()
