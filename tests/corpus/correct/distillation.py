"""Distillation from a teacher's predict, with the KL written as two separate sums."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(20)
teacher = keras.Sequential([keras.Input((5,)), layers.Dense(16, "relu"), layers.Dense(3)])
student = keras.Sequential([keras.Input((5,)), layers.Dense(3)])
optimizer = keras.optimizers.Adam(0.05)
for x in np.random.randn(3, 8, 5).astype("float32"):
    with tf.GradientTape() as tape:
        soft = tf.nn.softmax(teacher.predict(x, verbose=0) / 2)
        logits = student(x, training=True)
        teacher_entropy = -tf.reduce_sum(soft * tf.math.log(soft))
        cross_entropy = -tf.reduce_sum(soft * tf.nn.log_softmax(logits / 2))
        hard = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(soft, 1), logits)
        loss = cross_entropy - teacher_entropy + tf.reduce_mean(hard)
    optimizer.apply_gradients(zip(tape.gradient(loss, student.trainable_weights), student.trainable_weights))
    print(float(loss))
