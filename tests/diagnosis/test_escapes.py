"""What a finding says of a value that left TensorFlow."""

from diagnosis.harness import diagnose, write


def test_the_help_names_the_tensorflow_function(tmp_path):
    program = "with tf.GradientTape() as tape: loss = tf.abs(np.mean(net(x)))\ntape.gradient(loss, weights)"
    (finding,) = diagnose(write(tmp_path, program)).findings
    assert finding.help == "replace `np.mean` with `tf.reduce_mean`, so that `net(x)` stays a tensor."


def test_the_story_runs_from_the_cut_to_the_gradient(tmp_path):
    path = write(
        tmp_path,
        """
        def values(states):
            return net(states).numpy()
        print(values(x))
        for _ in range(3):
            with tf.GradientTape() as tape:
                é = values(x)
                loss = tf.reduce_mean(é)
            tape.gradient(loss, weights)
        """,
    )
    (finding,) = diagnose(path).findings
    spans = [finding.location, *(related.location for related in finding.related)]
    quoted = [span.text[span.column - 1 : span.end_column - 1] for span in spans]
    assert quoted == ["net(states).numpy()", "values(x)", "tape.gradient(loss, weights)"]
    assert finding.message == "the loss is cut off from 4 of 4 variables"
    assert [name.rpartition("/")[2] for name in finding.variables] == ["kernel", "bias"] * 2
    assert f"on line {spans[1].line}, compute `net(states)`" in finding.help
    assert f"The call on line {spans[1].line - 3} can stay" in finding.help
