import tensorflow as tf

w = tf.Variable(5.0)
history = []
for step in range(5):
    history.append(w)
    with tf.GradientTape() as tape:
        loss = (w - 1.0) ** 2
    g = tape.gradient(loss, w)
    w = w - 0.1 * g
print([round(float(h), 3) for h in history])
