import tensorflow as tf

w = tf.Variable([[1.0, 2.0]])


def q_values(state):
    q = tf.matmul(state, w)
    return q.numpy()
