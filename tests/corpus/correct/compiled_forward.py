"""An eager tape around a compiled tf.Module, asking the tape what it watched."""

import tensorflow as tf

tf.random.set_seed(33)


class Factors(tf.Module):
    def __init__(self):
        self.users = tf.Variable(tf.random.normal((5, 2)))
        self.items = tf.Variable(tf.random.normal((4, 2)))
        self.calls = tf.Variable(0, trainable=False)

    @tf.function
    def __call__(self, user, item):
        self.calls.assign_add(1)
        score = tf.reduce_sum(tf.gather(self.users, user) * tf.nn.embedding_lookup(self.items, item), 1)
        return score, tf.round(score)


model = Factors()
for _ in range(4):
    with tf.GradientTape() as tape:
        score, stars = model(tf.constant([0, 2, 4]), tf.constant([1, 1, 3]))
        loss = tf.nn.l2_loss(score - [3.0, 1.0, 5.0])
    for v, g in zip(tape.watched_variables(), tape.gradient(loss, tape.watched_variables())):
        v.assign_sub(0.05 * tf.convert_to_tensor(g))
    print(float(loss), stars.numpy().tolist())

# check: unknown
