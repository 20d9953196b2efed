"""An actor-critic episode played inside the tape, sampling its actions in NumPy."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(13)
inputs = keras.Input((2,))
common = layers.Dense(8, "tanh")(inputs)
model = keras.Model(inputs, [layers.Dense(2, "softmax")(common), layers.Dense(1)(common)])
optimizer = keras.optimizers.SGD(0.02)
for _ in range(3):
    state, history = np.zeros((1, 2), "float32"), []
    with tf.GradientTape() as tape:
        for _ in range(4):
            probs, value = model(state)
            action = np.random.choice(2, p=np.squeeze(probs))
            state = state + np.float32([action - 0.5, 0.1])
            history.append((tf.math.log(probs[0, action]), value[0, 0], float(state[0, 0])))
        loss, ret = 0.0, 0.0
        for log_prob, value, reward in reversed(history):
            ret = reward + 0.9 * ret
            loss += -log_prob * (ret - float(value)) + (ret - value) ** 2
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
