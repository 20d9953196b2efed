import tensorflow as tf

w = tf.Variable(tf.zeros(3))
x = None
opt = tf.keras.optimizers.SGD(0.1)
for step in range(5):
    with tf.GradientTape() as tape:
        h = w * 1.0
        y = h.numpy().item(1)
        loss = tf.reduce_mean((tf.cast(y, tf.float32) - 3.0) ** 2)
    grads = tape.gradient(loss, [w])
    opt.apply_gradients(zip(grads, [w]))
print(w.numpy().ravel())
