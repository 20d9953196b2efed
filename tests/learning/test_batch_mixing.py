"""A softmax or a reduction across the examples, and the programs that use the batch on purpose."""

import pytest
from corpus.programs import check, run
from learning.shape_programs import assert_as_labelled, programs

FAULTY = programs("""
## a softmax
def loss():
    chances = tf.nn.softmax(net(x), axis=0)  # expect: batch-mixing
    return -tf.reduce_mean(tf.reduce_sum(taken * tf.math.log(chances), axis=1))
train(loss, net)
## a compiled log-softmax
@tf.function
def step(inputs):
    with tf.GradientTape() as tape:
        scores = tf.nn.log_softmax(net(inputs), axis=0)  # expect: batch-mixing
        loss = -tf.reduce_mean(tf.gather(scores, actions, batch_dims=1) * y)
    return tape.gradient(loss, net.trainable_weights)
step(x)
## a softmax layer under fit
model = keras.Sequential([keras.Input((3,)), layers.Dense(4)])
model.add(layers.Softmax(axis=0))  # expect: batch-mixing
model.compile("sgd", "mse")
model.fit(x, taken, verbose=0)
## attention that pools time but is normalised over the batch
clips = tf.random.normal((8, 5, 3))
score = layers.Dense(1)
def loss():
    weights = tf.nn.softmax(score(clips), axis=0)  # expect: batch-mixing
    return tf.reduce_mean(tf.square(tf.reduce_sum(weights * clips, axis=1) - x))
train(loss, score)
## a denominator
def loss():
    odds = tf.exp(net(x))
    chances = odds / tf.reduce_sum(odds)  # expect: batch-mixing
    return tf.reduce_mean(keras.losses.categorical_crossentropy(taken, chances))
train(loss, net)
## a log-sum-exp
def loss():
    scores = net(x)
    return -tf.reduce_mean(taken * (scores - tf.reduce_logsumexp(scores)))  # expect: batch-mixing
train(loss, net)
## masked probabilities that are normalised again
def loss():
    allowed = tf.nn.softmax(net(x)) * (taken + 0.5)
    total = tf.reduce_sum(allowed)  # expect: batch-mixing
    return -tf.reduce_mean(taken * tf.math.log(allowed / total))
train(loss, net)
## embeddings of one length for the batch
def loss():
    unit = tf.math.l2_normalize(net(x))  # expect: batch-mixing
    return -tf.reduce_mean(tf.reduce_sum(unit * taken, axis=1))
train(loss, net)
## the same by a norm
def loss():
    codes = net(x)
    unit = codes / tf.norm(codes)  # expect: batch-mixing
    return tf.reduce_mean(tf.square(tf.matmul(unit, unit, transpose_b=True) - tf.eye(8)))
train(loss, net)
## a divergence beside each example's error
def loss():
    codes = net(x)
    divergence = 0.5 * tf.reduce_sum(tf.square(codes))  # expect: batch-mixing
    return tf.reduce_mean(tf.reduce_sum(tf.square(codes - taken), axis=1) + divergence)
train(loss, net)
## a dueling head
def loss():
    advantage = net(x)
    q = value(x) + advantage - tf.reduce_mean(advantage)  # expect: batch-mixing
    return tf.reduce_mean(tf.square(q - taken))
train(loss, net, value)
## a dueling head along the wrong axis, in a model's own call
class Dueling(keras.Model):
    def __init__(self):
        super().__init__()
        self.v, self.a = layers.Dense(1), layers.Dense(4)
    def call(self, states):
        a = self.a(states)
        return self.v(states) + (a - keras.ops.mean(a, axis=0, keepdims=True))  # expect: batch-mixing
model = Dueling()
model.compile("sgd", "mse")
model.fit(x, taken, verbose=0)
## the best of all next values
alive = tf.ones(8)
target = y + 0.9 * tf.reduce_max(net(later)) * alive  # expect: batch-mixing
train(lambda: tf.reduce_mean(tf.square(target - tf.reduce_sum(net(x) * taken, axis=1))), net)
## the same in NumPy
ahead = net.predict_on_batch(later)
target = y + 0.9 * np.max(ahead)  # expect: batch-mixing
train(lambda: keras.losses.Huber()(target, tf.reduce_sum(net(x) * taken, axis=1)), net)
## an expectation over all next values
ahead = net(later)
target = y + 0.9 * tf.reduce_sum(tf.nn.softmax(ahead) * ahead)  # expect: batch-mixing
train(lambda: tf.reduce_mean(tf.square(target - tf.reduce_sum(net(x) * taken, axis=1))), net)
## one log-probability for all advantages
def loss():
    chosen = tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken)  # expect: batch-mixing
    return -tf.reduce_mean(chosen * y)
train(loss, net)
## one log-probability in every ratio
def loss():
    chosen = tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken)  # expect: batch-mixing
    return -tf.reduce_mean(tf.exp(chosen - y) * y)
train(loss, net)
## a stock loss that is weighted too late
def loss():  # check: needs the values
    error = keras.losses.Huber()(taken, net(x))  # expect: batch-mixing
    return tf.reduce_mean(error * y)
train(loss, net)
## the chosen values, summed with no axis
def loss():
    chosen = tf.reduce_sum(net(x) * taken)  # expect: batch-mixing
    return tf.reduce_mean(tf.square(y - chosen))
train(loss, net)
""")

CORRECT = programs("""
## normalised advantages, and a baseline
def loss():
    advantage = tf.stop_gradient(column - value(x))[:, 0]
    advantage = (advantage - tf.reduce_mean(advantage)) / tf.math.reduce_std(advantage)
    weight = advantage + y - tf.reduce_mean(tf.stop_gradient(value(x)))
    return -tf.reduce_mean(tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken, axis=1) * weight)
train(loss, net)
## every action's advantage, normalised
advantage = net(later) - value(later)
advantage = (advantage - tf.reduce_mean(advantage)) / tf.math.reduce_std(advantage)
train(lambda: -tf.reduce_mean(tf.nn.softmax(net(x)) * advantage), net)
## a turn of Sinkhorn's scaling
def loss():
    cost = tf.square(net(x))
    kernel = -tf.stop_gradient(cost)
    rows = -np.log(8) - tf.reduce_logsumexp(kernel, 1)
    columns = -np.log(4) - tf.reduce_logsumexp(kernel + rows[:, None], 0)
    return tf.reduce_sum(tf.exp(kernel + rows[:, None] + columns) * cost)
train(loss, net)
## batch statistics
def loss():
    h = net(x)
    h = (h - tf.reduce_mean(h, axis=0)) / tf.math.reduce_std(h, axis=0)
    return tf.reduce_mean(tf.square(h - taken))
train(loss, net)
## a steadying maximum
def loss():
    scores = net(x)
    top = tf.reduce_max(scores)
    total = tf.math.log(tf.reduce_sum(tf.exp(scores - top), axis=1)) + top
    return tf.reduce_mean(tf.square(total + y - value(x)[:, 0]))
train(loss, net, value)
## importance weights
def loss():
    weights = tf.exp(value(x))
    return tf.reduce_sum(weights / tf.reduce_sum(weights) * column)
train(loss, value)
## a covariance
def loss():
    p = value(x)
    return tf.reduce_mean(p * column - tf.reduce_mean(p) * column)
train(loss, value)
## both softmaxes of a table of similarities
def loss():
    alike = tf.matmul(net(x), net(later), transpose_b=True)
    return -tf.linalg.trace(tf.nn.log_softmax(alike, axis=0) + tf.nn.log_softmax(alike, axis=1))
train(loss, net)
## a list that is ranked
train(lambda: -tf.reduce_sum(tf.nn.softmax(column, axis=0) * tf.nn.log_softmax(value(x), axis=0)), value)
## attention over the rows of one bag
def loss():
    weights = tf.nn.softmax(net(x), axis=0)
    return tf.reduce_sum(tf.square(tf.matmul(weights, x, transpose_a=True)))
train(loss, net)
## attention over time, which comes first
clips = tf.random.normal((5, 8, 3))
score = layers.Dense(1)
def loss():
    weights = tf.nn.softmax(score(clips), axis=0)
    return tf.reduce_mean(tf.square(tf.reduce_sum(weights * clips, axis=0) - x))
train(loss, score)
## examples as columns
w = tf.Variable(tf.ones((4, 3)))
with tf.GradientTape() as tape:
    loss = -tf.reduce_mean(taken.T * tf.nn.log_softmax(w @ x.T, axis=0))
tape.gradient(loss, [w])
## a limit on the batch's power
receiver = layers.Dense(4)
def loss():
    sent = tf.math.l2_normalize(net(x))
    return tf.reduce_mean(tf.reduce_sum(tf.square(receiver(sent) - taken), axis=1))
train(loss, net, receiver)
## balanced assignments
def loss():
    share = tf.exp(net(x))
    share = share / tf.reduce_sum(share)
    share = share / tf.reduce_sum(share, axis=0)
    share = share / tf.reduce_sum(share, axis=1, keepdims=True)
    return -tf.reduce_mean(taken * tf.math.log(share))
train(loss, net)
## an entropy bonus beside each example's loss
def loss():
    scores = tf.nn.log_softmax(net(x))
    bonus = 0.01 * tf.reduce_sum(scores * tf.exp(scores))
    return tf.reduce_mean(bonus - tf.reduce_sum(scores * taken, axis=1) * y)
train(loss, net)
## an episode's log-probability times its one return
train(lambda: -tf.reduce_sum(tf.nn.log_softmax(net(x)) * taken) * y.sum(), net)
## the best next value of one transition at a time
ahead = net(later).numpy()
target = np.array([y[i] + 0.9 * np.max(ahead[i]) for i in range(8)], "float32")
again = np.array([reward + 0.9 * row.max() for reward, row in zip(y, ahead)], "float32")
train(lambda: tf.reduce_mean(tf.square(target + again - tf.reduce_sum(net(x) * taken, axis=1))), net)
## a dueling head
def loss():
    advantage = net(x)
    return tf.reduce_mean(tf.square(value(x) + advantage - tf.reduce_mean(advantage, 1, keepdims=True)))
train(loss, net, value)
""")


@pytest.mark.parametrize("program", FAULTY + CORRECT, ids=lambda program: program.name)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_as_labelled(program, "batch-mixing", tmp_path)


def test_the_finding_gives_the_shape_and_the_axis_to_use(tmp_path):
    for report in (run(FAULTY[0].source, tmp_path)[0], check(FAULTY[0].source, tmp_path)):
        [warning] = report.warnings
        assert warning.message == "a softmax runs over the batch axis"
        assert warning.label == "this normalises across the examples, the first axis of shape (8, 4)"
        assert "`axis=-1`" in warning.help
