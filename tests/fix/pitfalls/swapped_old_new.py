import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, "softmax")])
opt = keras.optimizers.SGD(1.0)
states = np.random.rand(8, 3).astype("float32")
advantages = np.tile(np.float32([1, -1]), (8, 1))


def surrogate(old, new):
    old_log = tf.stop_gradient(tf.math.log(old))
    ratio = tf.exp(tf.math.log(new) - old_log)
    clipped = tf.clip_by_value(ratio, 0.8, 1.2)
    return -tf.reduce_mean(tf.minimum(ratio * advantages, clipped * advantages))


start = policy(states).numpy()
behaviour = policy.predict(states, verbose=0)
for epoch in range(10):
    with tf.GradientTape() as tape:
        loss = surrogate(policy(states), behaviour)
    grads = tape.gradient(loss, policy.trainable_variables)
    opt.apply_gradients(zip(grads, policy.trainable_variables))
print("p(action 0):", start[:, 0].mean(), "->", policy(states).numpy()[:, 0].mean())
