"""A column that meets a vector, and the programs that make a table on purpose."""

import pytest
from corpus.programs import check, run
from learning.shape_programs import assert_as_labelled, programs

FAULTY = programs("""
## a prediction less its target
train(lambda: tf.reduce_mean((value(x) - y) ** 2), value)  # expect: broadcast-loss
## a target that was made a column earlier
wanted = y.reshape(-1, 1)
train(lambda: tf.reduce_mean(tf.abs(tf.squeeze(value(x)) - wanted)), value)  # expect: broadcast-loss
## an axis added to the input, and a root of the mean
line = layers.Dense(1)
train(lambda: tf.sqrt(tf.reduce_mean(tf.square(line(y[:, None]) - y))), line)  # expect: broadcast-loss
## a model of two variables
w, b = tf.Variable(1.0), tf.Variable(0.0)
with tf.GradientTape() as tape:
    loss = tf.reduce_sum((w * y + b - column) ** 2)  # expect: broadcast-loss
tape.gradient(loss, [w, b])
## a compiled step on batches
@tf.function
def step(inputs, targets):
    with tf.GradientTape() as tape:
        error = value(inputs) - targets  # expect: broadcast-loss
        loss = tf.reduce_mean(tf.where(tf.abs(error) < 1, 0.5 * error * error, tf.abs(error) - 0.5))
    return tape.gradient(loss, value.trainable_weights)
for inputs, targets in tf.data.Dataset.from_tensor_slices((x, y)).batch(4):
    step(inputs, targets)
## log-probabilities times advantages
def loss():
    chosen = tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken, axis=1)
    return -tf.reduce_mean(chosen * column)  # expect: broadcast-loss
train(loss, net)
## a clipped ratio is told once
def loss():
    ratio = tf.exp(tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken, axis=1) - y)
    plain = ratio * column  # expect: broadcast-loss
    clipped = tf.clip_by_value(ratio, 0.8, 1.2) * column
    return -tf.reduce_mean(tf.minimum(plain, clipped))
train(loss, net)
## a cross-entropy written out
def loss():
    p = tf.sigmoid(value(x))
    return -tf.reduce_mean(y * tf.math.log(p) + (1 - y) * tf.math.log(1 - p))  # expect: broadcast-loss
train(loss, value)
## a bootstrapped target before the tape, for a stock loss
target = y + 0.9 * value(later)  # expect: broadcast-loss
train(lambda: keras.losses.MeanSquaredError()(target, value(x)), value)
## a target whose rewards got an axis that its next values lack
target = y[:, None] + 0.9 * tf.reduce_max(net(later), axis=1)  # expect: broadcast-loss
train(lambda: tf.reduce_mean(tf.square(target - value(x))), value)
## a target made in NumPy
def targets(discount):
    future = discount * value(later).numpy()
    return y + future  # expect: broadcast-loss
target = targets(0.9)
train(lambda: keras.losses.Huber()(target, value(x)), value)
## advantages made in NumPy, and normalised
advantage = y - value.predict_on_batch(x)  # expect: broadcast-loss
advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
train(lambda: -tf.reduce_mean(tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken, axis=1) * advantage), net)
## labels with noise of the wrong shape
noisy = 2 * column + 0.1 * y  # expect: broadcast-loss
train(lambda: tf.reduce_mean(tf.square(value(x) - noisy)), value)
## a replay buffer's rewards
rewards, ends = np.zeros(50, "float32"), np.zeros(50, "float32")
drawn = np.random.choice(len(x), 4)
target = rewards[drawn] + 0.9 * (1 - ends[drawn]) * value(later[drawn])  # expect: broadcast-loss
train(lambda: tf.nn.l2_loss(target - value(x[drawn])), value)
## sample weights
def loss():
    errors = tf.reduce_mean(tf.square(net(x) - taken), axis=-1)
    return tf.reduce_mean(errors * column)  # expect: broadcast-loss
train(loss, net)
## a spare middle axis
spare = taken.reshape(8, 1, 4)
train(lambda: tf.reduce_mean(tf.square(net(x) - spare)), net)  # expect: broadcast-loss
## a custom loss under fit
def weighted(truth, prediction):  # check: needs the values
    return keras.ops.mean(keras.ops.square(truth[:, 0] - prediction), axis=-1)  # expect: broadcast-loss
value.compile("sgd", weighted)
value.fit(x, column, batch_size=4, verbose=0)
## a target for train_on_batch
target = y + 0.9 * value.predict_on_batch(later)  # expect: broadcast-loss
value.compile("sgd", "mse")  # check: needs the values
value.train_on_batch(x, target)
""")

CORRECT = programs("""
## distances within a batch
def loss():
    position = value(x)
    return tf.reduce_mean(tf.square(position - position[:, 0]))
train(loss, value)
## an energy distance
def loss():
    made = value(x)
    return 2 * tf.reduce_mean(tf.abs(made - y)) - tf.reduce_mean(tf.abs(made - tf.transpose(made)))
train(loss, value)
## a squared margin between every positive and every negative
train(lambda: tf.reduce_mean(tf.square(1.0 - (value(x) - value(later)[:, 0]))), value)
## distances to a measured table
apart = np.abs(y[:, None] - y)
train(lambda: tf.reduce_mean(tf.square(tf.abs(value(x) - y) - apart)), value)
## every positive ranked above every negative
def loss():
    negative = value(later)[:, 0]
    return tf.reduce_mean(tf.nn.softplus(negative - value(x)))
train(loss, value)
## an axis that is added in view
train(lambda: tf.reduce_mean(tf.abs(value(x)[:, 0][:, None] - y)), value)
## an axis that is added to the prediction a line earlier
def loss():
    drawn = tf.expand_dims(net(x)[:, 0], 1)
    return tf.reduce_mean(tf.abs(drawn - y))
train(loss, net)
## the nearest of a set
train(lambda: tf.reduce_mean(tf.reduce_min(tf.square(value(x) - y), axis=1)), value)
## a kernel density
train(lambda: -tf.reduce_mean(tf.math.log(tf.reduce_mean(tf.exp(-tf.square(value(x) - y)), axis=1))), value)
## quantiles, as many as there are examples
wide, levels = layers.Dense(8), tf.linspace(0.1, 0.9, 8)
def loss():
    error = column - wide(x)
    return tf.reduce_mean(tf.maximum(levels * error, (levels - 1) * error))
train(loss, wide)
## learned centres, as many as there are examples
centres = tf.Variable(y)
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(column - centres))
tape.gradient(loss, [centres])
## a normalised layer as wide as the batch
wide = keras.Sequential([layers.Dense(8), layers.LayerNormalization(), layers.Dense(1)])
train(lambda: tf.reduce_mean(tf.square(wide(x) - column)), wide)
## the mean of a sum
train(lambda: tf.reduce_mean(tf.square(value(x)) + tf.reduce_sum(tf.square(net(x)), axis=1)), value, net)
## a graph's weights on each score
links = rng.random((8, 8)).astype("float32")
train(lambda: tf.reduce_mean(links * tf.square(value(x))), value)
## a risk set
at_risk = (y[:, None] <= y).astype("float32")
def loss():
    risk = value(x)[:, 0]
    return tf.reduce_mean(tf.math.log(tf.reduce_sum(at_risk * tf.exp(risk), axis=1)) - risk)
train(loss, value)
## thresholds, beside a batch of unknown size
cuts = tf.range(5.0) - 2
inputs = tf.boolean_mask(x, y > -9)
train(lambda: tf.reduce_mean(tf.square(value(inputs) - cuts)), value)
## a squared hinge on all pairs
train(lambda: tf.reduce_mean(tf.square(tf.nn.relu(1 - (value(x) - tf.squeeze(value(later)))))), value)
## a mask of pairs
known = (y > 0).astype("float32")
train(lambda: tf.reduce_mean(known[:, None] * known * tf.square(value(x))), value)
## a batch of one
train(lambda: tf.reduce_mean(tf.square(value(x[:1]) - y[:1])), value)
## a stock loss, which matches the ranks itself
train(lambda: keras.losses.MeanSquaredError()(y, value(x), sample_weight=column), value)
## a merging layer, which does so too
train(lambda: tf.reduce_mean(tf.square(layers.Add()([value(x), tf.constant(y)]))), value)
""")


@pytest.mark.parametrize("program", FAULTY + CORRECT, ids=lambda program: program.name)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_as_labelled(program, "broadcast-loss", tmp_path)


def test_the_finding_gives_both_shapes(tmp_path):
    for report in (run(FAULTY[0].source, tmp_path)[0], check(FAULTY[0].source, tmp_path)):
        [warning] = report.warnings
        assert warning.message == "shapes (8, 1) and (8,) broadcast to a table on the way to the loss"
        assert warning.label == "`value(x)` has shape (8, 1) and `y` has shape (8,), so this has shape (8, 8)"
