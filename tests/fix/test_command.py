"""`fix` from findings to the written file, under real TensorFlow."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from fix.harness import HEAD, step, write_files

from tapewright.errors import UsageError
from tapewright.fix.command import fix
from tapewright.fix.trials import Script, Trials

BROKEN = Path(__file__).parent.parent / "corpus" / "broken"


def test_without_write_it_prints_a_diff_and_touches_nothing(run):
    fixed = run(step("loss = tf.reduce_mean(net.predict(x) ** 2)"), write=False)
    assert fixed.status == 1
    assert fixed.said.startswith("Running train.py several times")
    assert "over 2 steps with the same weights" in fixed.said
    assert fixed.diff.startswith("--- train.py\n+++ train.py\n@@")
    assert "\n+        loss = tf.reduce_mean(net(x) ** 2)\n" in fixed.diff


def test_stacked_faults_clear_together_and_a_changed_loss_is_shown(run):
    fixed = run(
        step(
            "y = tf.cast(net(x) * 9, tf.int32)",
            "y = tf.Variable(y)",
            "loss = keras.losses.Huber()(x[:, :2], y)",
        )
    )
    assert "        y = net(x) * 9\n        loss" in fixed.text
    assert "at step 1 the loss changes from" in fixed.said


def test_a_fault_that_another_was_hiding_is_mended_too(run):
    second = "with tf.GradientTape() as t:\n    y = net(w * 2)\nprint(t.gradient(y, w).numpy())\n"
    fixed = run(step("loss = tf.reduce_sum(net(x).numpy())", before="w = tf.ones((1, 3))") + second)
    assert "tf.reduce_sum(net(x))" in fixed.text
    assert "t.watch(w)" in fixed.text


@pytest.mark.parametrize(
    ("program", "line"),
    [
        ("mean_after_tape", "        loss = tf.reduce_mean(errors)"),  # dies while it is traced
        ("vae_kl_in_numpy", "    return -0.5 * tf.reduce_mean(1 + log_var - mean**2 - tf.exp(log_var))"),
        (
            "preallocated_array",
            "        scores = tf.tensor_scatter_nd_update(scores, [[row]], [tf.reduce_max(",
        ),
        (
            "state_kept_in_variable",
            "            change = 0.1 * drag * speed_now\n            speed_now -= change\n",
        ),
        ("negated_in_the_call", "        objective = -gain"),
        ("swapped_gradient_lists", "    grads = tape.gradient(loss, first.trainable_weights)"),
    ],
)
def test_corpus(run, program, line):
    assert f"\n{line}" in run((BROKEN / f"{program}.py").read_text()).text


def test_a_variable_that_is_made_to_be_overwritten_stays_a_tensor(run):
    writes = ["y[0, 1].assign(2.0)", "y[2:5, 0].assign(tf.zeros(3))"]
    fixed = run(step("y = tf.Variable(net(x))", *writes, "loss = tf.reduce_mean(y**2)"))
    assert "y = tf.tensor_scatter_nd_update(y, [[0, 1]], [2.0])" in fixed.text


def test_a_model_runs_on_weights_that_were_computed(run):
    before = "other = keras.models.clone_model(net)"
    forward = ["other.set_weights([2 * w for w in net.weights])", "loss = tf.reduce_mean(other(x) ** 2)"]
    assert "other.stateless_call(new_weights, [], x)[0]" in run(step(*forward, before=before)).text


def test_sources_inside_a_compiled_function_and_a_nested_model(run):
    source = """\
        @tf.function
        def forward(x):
            hidden = net(x)
            return hidden**2, hidden
        given = keras.Input((3,))
        inner = keras.Model(given, keras.layers.Dense(4)(given))
        outer = keras.Model(given, keras.layers.Dense(1)(inner(given)))
        probe = keras.Model(outer.input, [inner.output, outer.output])
        with tf.GradientTape(persistent=True) as tape:
            y, hidden = forward(x)
            maps, score = probe(x)
        slope = tape.gradient(y, hidden)
        heat = tape.gradient(score, maps)
        """
    fixed = run(HEAD + dedent(source))
    assert "forward.python_function(x)" in fixed.text
    assert "[outer.layers[outer.layers.index(inner) + 1].input, outer.output]" in fixed.text


def test_a_step_under_xla_gets_its_forward_pass(run):
    compiled = """\
        @tf.function(jit_compile=True)
        def learn(y):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(y**2)
            sgd.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)
        for batch in tf.constant([x, later]):
            out = net(batch)
            learn(out)
        """
    fixed = run(HEAD + dedent(compiled))
    assert "def learn(batch):\n    with tf.GradientTape() as tape:\n        y = net(batch)\n" in fixed.text
    assert "over 2 steps with the same weights" in fixed.said


def test_an_imported_module_is_patched_in_memory_only(run):
    parts = (
        "import keras\nscore = keras.metrics.MeanSquaredError()\ndef loss(a, b):\n    return score(a, b)\n"
    )
    Path("parts.py").write_text(parts)
    fixed = run(f"{HEAD}import parts\nnet.compile('sgd', parts.loss)\nnet.fit(x, x[:, :2])\n", write=False)
    assert "+score = keras.losses.MeanSquaredError()" in fixed.diff
    assert Path("parts.py").read_text() == parts


def test_the_inside_of_a_library_loss_is_not_taken_for_a_target(run):
    entropy = "keras.losses.BinaryCrossentropy(from_logits=True)"
    fixed = run(step(f"loss = {entropy}(np.ones((8, 2)), net(x).numpy())"))
    assert "(np.ones((8, 2)), net(x))\n" in fixed.text


def test_an_array_of_a_list_of_tensors_is_stacked(run):
    fixed = run(step("rows = [net(row[None]) for row in x]", "loss = tf.norm(tf.constant(np.array(rows)))"))
    assert "loss = tf.norm(tf.stack(rows))" in fixed.text


TARGET = [
    "q = net(np.concatenate([x, later])).numpy()",
    "goal = reward + 0.9 * np.max(q[8:], axis=1)",
    "loss = tf.reduce_mean(tf.square(goal - q[:8, 0]))",
]
ADVANTAGE = [
    "advantage = reward - net(later)[:, 0].numpy()",
    "surprise = -tf.nn.log_softmax(net(x))[:, 0]",
    "loss = tf.reduce_mean(surprise * advantage) + tf.reduce_mean(advantage**2)",
]


@pytest.mark.parametrize("forward", [TARGET, ADVANTAGE], ids=["target", "advantage"])
def test_what_is_meant_to_be_constant_is_never_reconnected(run, forward):
    fixed = run(step(*forward))
    assert fixed.status == 1
    assert "it would let gradient into a target or an advantage" in fixed.said


def test_two_patches_that_train_differently_are_both_shown(run):
    fixed = run(step("loss = tf.reduce_mean((tf.round(net(x)) - 3) ** 2)"))
    assert fixed.status == 1
    assert fixed.diff.count("+++ train.py") == 2
    assert "None was written" in fixed.said


def test_with_no_safe_edit_it_gives_the_usual_remedies(run):
    fixed = run(step("loss = tf.reduce_mean(tf.cast(tf.argmax(net(x), 1), tf.float32))"))
    assert (fixed.status, fixed.diff) == (1, "")
    assert "No safe edit was found for no-gradient-op. The usual remedies:\n  - " in fixed.said


def test_gradients_must_be_finite(run):
    assert "not finite" in run(step("loss = tf.reduce_sum(tf.sqrt(0 * net(x).numpy()))")).said


def test_a_patch_that_breaks_a_later_line_is_refused(run):
    fixed = run(step("loss = tf.reduce_sum(net(x).numpy())") + "raise OSError('disk full')\n")
    assert "the patched script fails: OSError: disk full" in fixed.said


def test_gymnasium_is_seeded_and_an_endless_loop_is_stopped(run):
    game = """\
        import gymnasium
        env = gymnasium.make("Pendulum-v1")
        x = np.stack([env.reset()[0], env.observation_space.sample()])
        """
    fixed = run(step("loss = tf.reduce_mean(net(x).numpy())", before=game, repeats="iter(int, 1)"))
    assert fixed.status == 0
    assert "stopped at the step limit" in fixed.said


def test_a_script_that_seeds_cannot_reach_is_not_compared(run):
    noise = "import os\nx = x + np.frombuffer(os.urandom(24), 'uint8').reshape(8, 3)"
    assert "could not compare" in run(step("loss = tf.reduce_mean(net(x).numpy() ** 2)", before=noise)).said


def test_scripts_with_nothing_to_mend(run):
    assert run(step("loss = tf.reduce_mean(net(x))")).status == 0
    assert run("import tensorflow\n").status == 5
    with pytest.raises(UsageError, match="KeyError"):
        run("{}[0]\n")
    with pytest.raises(UsageError, match="syntax error on line 1"):
        run("def\n")


def test_a_script_that_hangs_is_given_up(tmp_path):
    (tmp_path / "wait.py").write_text("import time\ntime.sleep(600)\n")
    with Trials() as own, pytest.raises(UsageError, match="still running after 1 s"):
        fix(Script(str(tmp_path / "wait.py"), (), 5, 1), own, write=False)


def test_a_module_is_mended_as_it_is_run(trials, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = step("loss = tf.reduce_mean(net(x).numpy() - GOAL)", before="from . import GOAL")
    write_files({"kit/__init__.py": "GOAL = 1.0\n", "kit/train.py": source})
    assert fix(Script("kit.train", (), 5, 300, is_module=True), trials, write=True) == 0
    assert Path("kit/train.py").read_text() == source.replace(".numpy()", "")


def test_a_process_that_the_script_starts_sees_the_patch(run):
    child = "import os\nassert os.system('grep -q net.x..nump[y] train.py')"
    source = step("loss = tf.reduce_mean(net(x).numpy())") + child
    assert run(source).status == 0


def test_the_script_gets_the_arguments_environment_and_import_path_that_python_gives(tmp_path):
    early = """\
        import os, sys
        os.environ["KERAS_HOME"] = sys.argv[2]
        tensorflows = ("TF", "TPU", "ENABLE_RUNTIME", "HDF5")  # a trial starts with it imported
        variables = sorted(pair for pair in os.environ.items() if not pair[0].startswith(tensorflows))
        here = repr([sys.argv, sys.path, variables])
        if not os.path.exists("seen"):
            sys.exit(print(here, end="", file=open("seen", "w")))
        assert here == open("seen").read()
        """
    check = "from mine import EPSILON\nassert keras.config.epsilon() == EPSILON"
    source = dedent(early) + step("loss = tf.reduce_sum(net(x).numpy())", before=check)
    files = {"train.py": source, "keras.json": '{"epsilon": 0.25}', "extra/mine.py": "EPSILON = 0.25"}
    write_files(files, tmp_path)
    for command in ([], ["-m", "tapewright", "fix", "--write"]):
        done = subprocess.run(
            [sys.executable, *command, "train.py", "--home", str(tmp_path)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": "extra"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
    assert "tf.reduce_sum(net(x))" in (tmp_path / "train.py").read_text()
