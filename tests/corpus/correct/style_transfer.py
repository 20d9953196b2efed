"""An image optimised against feature statistics that were computed once, before any tape."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(43)
features = keras.Sequential([keras.Input((6, 6, 1)), layers.Conv2D(3, 3, activation="tanh")])
features.trainable = False


def gram(maps):
    return tf.einsum("bhwc,bhwd->cd", maps, maps) / 16


content, style = tf.random.uniform((2, 1, 6, 6, 1))
image = tf.Variable(content)
content_target, style_target = features(image), gram(features(style)).numpy()
optimizer = keras.optimizers.Adam(0.02)
for _ in range(4):
    with tf.GradientTape() as tape:
        maps = features(image)
        loss = tf.reduce_mean((maps - content_target) ** 2) + tf.reduce_mean((gram(maps) - style_target) ** 2)
        loss += 1e-3 * tf.image.total_variation(image)[0]
    optimizer.apply_gradients([(tape.gradient(loss, image), image)])
    image.assign(tf.clip_by_value(image, 0.0, 1.0))
    print(float(loss))
