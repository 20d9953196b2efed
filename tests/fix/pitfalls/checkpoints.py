import sys

import keras
import numpy as np
import tensorflow as tf

GOOD = sys.argv[1:] == ["good"]  # stands for last week's working version
x = np.random.RandomState(0).randn(32, 3).astype("float32")
y = x.sum(1, keepdims=True)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
opt = keras.optimizers.SGD(0.1)
manager = tf.train.CheckpointManager(tf.train.Checkpoint(model=model), "ckpt", max_to_keep=3)
log = open("train.log", "w")
try:
    for step in range(300):
        with tf.GradientTape() as tape:
            pred = model(x)
            if not GOOD:
                pred = pred.numpy()
            loss = tf.reduce_mean((pred - y) ** 2)
        opt.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
        print(step, float(loss), file=log, flush=True)
        if step % 20 == 19:
            manager.save()
finally:
    model.save_weights("model.weights.h5")
