"""A loss or a model that a flag, a dictionary or a configuration chooses is followed for each choice."""

import pytest
from corpus.programs import Program, check

START = """
import argparse, json, os, keras, numpy as np, tensorflow as tf
from absl import flags

args = argparse.ArgumentParser().parse_args()
config = json.load(open("config.json"))
x = tf.ones((2, 4))
net = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])

def squared(y):
    return tf.constant(tf.reduce_mean(y**2).numpy())  # accept: host-escape

def absolute(y):
    return tf.reduce_mean(tf.abs(y))

class Plain(keras.Model):
    def __init__(self):
        super().__init__()
        self.head = keras.layers.Dense(1)
    def call(self, x):
        return self.head(x)

class Rounded(Plain):
    def call(self, x):
        return tf.round(self.head(x))  # accept: no-gradient-op

loss_fn = absolute
"""
STEP = """
with tf.GradientTape() as tape:
    loss = {loss}
tape.gradient(loss, net.trainable_variables)
"""


def report_on(choice, tmp_path, loss="loss_fn(net(x))"):
    return check(START + choice + STEP.format(loss=loss), tmp_path)


@pytest.mark.parametrize(
    ("choice", "when"),
    [
        ('loss_fn = squared if args.loss == "l2" else absolute', "`loss` is 'l2'"),
        ('loss_fn = absolute if "l1" == config["loss"] else squared', "`loss` has any other value"),
        ('if config.get("loss") in ("l2", "mse"):\n    loss_fn = squared', "`loss` is 'mse'"),
        ('loss_fn = {"l2": squared, "l1": absolute}[flags.FLAGS.loss]', "`loss` is 'l2'"),
        ('loss_fn = {"l2": squared}.get(os.environ["LOSS"], absolute)', "`LOSS` is 'l2'"),
        ('match args.loss:\n    case "l1": pass\n    case "l2": loss_fn = squared', "`loss` is 'l2'"),
        ("if not args.robust:\n    loss_fn = squared", "`robust` is False"),
        ('net = {"a": Plain, "b": Rounded}[config["model"]["kind"]]()', "`kind` is 'b'"),
        ("net = Rounded() if args.quantise else Plain()", "`quantise` is True"),
    ],
)
def test_the_choice_that_has_a_cut_is_named(choice, when, tmp_path):
    report = report_on(choice, tmp_path)
    (finding,) = report.findings
    assert (finding.rule, [finding.location.line]) in [
        (rule, list(lines)) for rule, lines in Program("", START).labels("accept")
    ]
    assert finding.related[0].message == f"when {when}"
    assert [site.verdict for site in report.sites] == ["fault"]


def test_a_term_that_a_flag_adds_is_judged(tmp_path):
    loss = "absolute(net(x)) + (0.1 * squared(net(x)) if args.penalty else 0.0)"
    assert [finding.symptom for finding in report_on("", tmp_path, loss).findings] == ["silent"]


def test_a_choice_that_never_trains_is_no_fault(tmp_path):
    source = """
loss_fn = squared if args.mode == "score" else absolute
with tf.GradientTape() as tape:
    loss = loss_fn(net(x))
if config["mode"] == "train":
    tape.gradient(loss, net.trainable_variables)
"""
    assert check(START + source, tmp_path).findings == []


@pytest.mark.parametrize(
    ("choice", "loss"),
    [
        ("", "absolute(tf.stop_gradient(net(x)) if args.freeze else net(x))"),
        ("loss_fn = squared if np.random.rand() < 0.5 else absolute", "loss_fn(net(x))"),
        ('for part in config:\n    if part.kind == "a": loss_fn = squared', "loss_fn(net(x))"),
        ("from world import env\nloss_fn = squared if env.done else absolute", "loss_fn(net(x))"),
    ],
)
def test_what_is_meant_or_is_no_option_stays_unknown(choice, loss, tmp_path):
    report = report_on(choice, tmp_path, loss)
    assert (report.findings, [site.verdict for site in report.sites]) == ([], ["unknown"])


def test_choices_that_all_work_reach(tmp_path):
    choice = 'loss_fn = {"a": absolute, "b": tf.reduce_sum}[args.loss]'
    assert [site.verdict for site in report_on(choice, tmp_path).sites] == ["reaches"]


@pytest.mark.parametrize(
    ("fallback", "step", "verdict"),
    [
        ("Plain", "", "reaches"),
        ("Rounded", "", "fault"),
        ("Plain", "if self.is_given: out = out.numpy()", "unknown"),
    ],
)
def test_an_agent_that_nothing_calls_is_followed_with_its_own_model(fallback, step, verdict, tmp_path):
    source = f"""
class Agent:
    def __init__(self, critic=None):
        self.critic, self.is_given = {fallback}() if critic is None else critic, critic is not None
    def train(self, states):
        with tf.GradientTape() as tape:
            out = self.critic(states)
            {step}
            loss = absolute(out)
        return tape.gradient(loss, self.critic.trainable_variables)
"""
    assert [site.verdict for site in check(START + source, tmp_path).sites] == [verdict]


@pytest.mark.parametrize(
    ("decorators", "launch"),
    [
        ('@click.command()\n@click.option("--rough", is_flag=True)', "main()"),
        ("", "typer.run(main)"),
        ("", "fire.Fire(main)"),
    ],
)
def test_a_main_function_gets_its_options_from_the_command_line(decorators, launch, tmp_path):
    source = f"""
import click, fire, typer
def step(model, loss_fn):
    with tf.GradientTape() as tape:
        loss = loss_fn(model(x))
    tape.gradient(loss, model.trainable_variables)
{decorators}
def main(rough):
    step(net, {{}})
{launch}
"""
    assert [site.verdict for site in check(START + source.format("absolute"), tmp_path).sites] == ["reaches"]
    (finding,) = check(START + source.format("squared if rough else absolute"), tmp_path).findings
    assert finding.related[0].message == "when `rough` is True"
