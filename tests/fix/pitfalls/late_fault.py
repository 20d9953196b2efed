import tensorflow as tf

w = tf.Variable(2.0)
for step in range(150):  # warm-up
    with tf.GradientTape() as tape:
        loss = tf.square(w - 1.0)
    w.assign_sub(0.001 * tape.gradient(loss, w))
for step in range(3):  # fine-tuning, which crashes
    with tf.GradientTape() as tape:
        loss = tf.square((w * w).numpy() - 1.0)
    w.assign_sub(0.01 * tape.gradient(loss, w))
