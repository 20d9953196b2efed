import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tapewright.errors import UsageError
from tapewright.rl.aggregate import estimate
from tapewright.rl.curves import band, group, panels, plot, read_series
from tapewright.rl.runs.folder import Record, RunFolder


def write_run(path, returns, seed=0, finished=True, algorithm="ppo", env="CartPole-v1", settings=None):
    folder = RunFolder(path)
    path.mkdir(parents=True)
    folder.start(Record(algorithm, env, seed, "default", settings or {"gamma": 0.9}, None, None, {}, {}, {}))
    rows = [f"{100 * row},{row},{value}\n" for row, value in enumerate(returns, 1)]
    folder.metrics_file.write_text("step,seconds,mean_return\n" + "".join(rows))
    if finished:
        folder.finish({})


def edit_record(path, **changes):
    file = path / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def folders_by_label(runs):
    return {label: [run.path.name for run in alike] for label, alike in group(runs).items()}


def read(*folders):
    return read_series(folders, "mean_return", "step")


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert estimate(np.array([1000, 3, 4, -50, 5, 8, 2, 9])).middle == 5


def test_the_interval_narrows_with_more_seeds():
    few, many = (estimate(np.random.default_rng(0).normal(size=count)) for count in (10, 1000))
    assert few.low < few.middle < few.high
    assert many.high - many.low == pytest.approx(2 * 1.96 * 1.09 / 1000**0.5, rel=0.2)
    assert few.high - few.low > 5 * (many.high - many.low)


def test_seeds_are_grouped_and_labels_name_what_differs(tmp_path):
    for seed in range(4):
        write_run(tmp_path / f"ppo/{seed}", [1], seed, settings={"gamma": 0.9, "hidden": [8, seed % 2]})
    write_run(tmp_path / "dqn", [1], algorithm="dqn")
    groups = group(read(tmp_path, tmp_path / "dqn"))
    assert {label: len(runs) for label, runs in groups.items()} == {
        "dqn": 1,
        "ppo hidden=[8,0]": 2,
        "ppo hidden=[8,1]": 2,
    }


@pytest.mark.parametrize("x", ["step", "seconds"])
def test_a_seed_that_was_run_twice_counts_once(tmp_path, caplog, x):
    write_run(tmp_path / "a", [1, 2], finished=False)
    write_run(tmp_path / "b", [1, 2, 3])
    write_run(tmp_path / "c", [1, 2, 3], seed=1)
    (tmp_path / "a/metrics.csv").write_text("step,seconds,mean_return\n100,0.7,1\n200,1.4,2\n")
    assert folders_by_label(read_series([tmp_path], "mean_return", x)) == {"ppo": ["b", "c"]}
    assert f"left out {tmp_path / 'a'}" in caplog.text


def test_a_seed_that_gave_another_curve_is_drawn_apart(tmp_path):
    for name, returns in {"a": [1, 2], "b": [1, 5], "c": [1, 5]}.items():
        write_run(tmp_path / name, returns)
    assert folders_by_label(read(tmp_path)) == {"ppo": ["a"], f"ppo, seed 0 again in {tmp_path / 'b'}": ["b"]}


@pytest.mark.parametrize(
    ("change", "titles"),
    [
        ({"layers": ["TransformReward", "CartPole-v1"]}, ["CartPole-v1", "TransformReward(CartPole-v1)"]),
        ({"behaviour": [-1.0]}, ["CartPole-v1, as in a", "CartPole-v1, as in b"]),
    ],
)
def test_two_lambdas_are_never_averaged(tmp_path, monkeypatch, change, titles):
    monkeypatch.chdir(tmp_path)
    identity = {"layers": ["CartPole-v1"], "arguments": {}, "is_drawn": False, "behaviour": [1.0]}
    for seed, (name, each) in enumerate({"a": identity, "b": identity | change, "c": identity}.items()):
        write_run(tmp_path / name, [1], seed, env="lambda")
        edit_record(tmp_path / name, custom_env="lambda", identity=each)
    runs = read(Path())
    assert list(panels(runs)) == titles
    assert folders_by_label(runs) == {f"{titles[0]}: ppo": ["a", "c"], f"{titles[1]}: ppo": ["b"]}


def test_older_runs_of_one_name_are_told_apart_by_their_spaces(tmp_path):
    for seed, (name, actions) in enumerate({"a": 2, "b": 3, "c": 2}.items()):
        write_run(tmp_path / name, [1], seed, env="lambda")
        edit_record(tmp_path / name, format=1, custom_env="lambda", action_space={"n": actions})
    assert list(panels(read(tmp_path))) == [f"lambda, as in {tmp_path / name}" for name in "ab"]
    assert list(folders_by_label(read(tmp_path)).values()) == [["a", "c"], ["b"]]


def test_an_option_that_changes_the_spaces_stays_in_the_panel(tmp_path):
    for size in (5, 9):
        write_run(tmp_path / str(size), [1], settings={"env": {"size": size}})
        edit_record(tmp_path / str(size), observation_space={"shape": [size]})
    assert list(group(read(tmp_path))) == ["ppo env.size=5", "ppo env.size=9"]


@pytest.mark.parametrize("settings", [{"env": 3}, {"env": None}, {"env": ["a"]}, {"steps": "many"}, []])
def test_wrongly_typed_settings_name_their_file(tmp_path, settings):
    write_run(tmp_path / "run", [1])
    edit_record(tmp_path / "run", settings=settings)
    with pytest.raises(UsageError, match=r"run\.json is damaged"):
        plot([tmp_path], tmp_path / "c.png")


@pytest.mark.parametrize(("finished", "last"), [(True, 25), (False, 30)])
def test_only_a_finished_run_keeps_its_last_value(tmp_path, finished, last):
    write_run(tmp_path / "long", [0, 10, 30])
    write_run(tmp_path / "short", ["", 20], seed=1, finished=finished)
    x, estimates = band(read(tmp_path))
    assert (x.tolist(), estimates[:, 0].tolist()) == ([200, 300], [15, last])  # from where both have one


def test_the_command_needs_no_tensorflow_and_keeps_names_as_text(tmp_path):
    write_run(tmp_path / "a", [1, 2], env="$\\broken{<b>$")
    write_run(tmp_path / "b", [1, 2])
    program = "import sys; sys.modules['tensorflow'] = None; import tapewright.cli as cli; cli.main()"
    subprocess.run(
        [sys.executable, "-c", program, "plot", "a", "b", "--output", "c.svg"], cwd=tmp_path, check=True
    )
    ids = [element.get("id", "") for element in ElementTree.parse(tmp_path / "c.svg").iter()]
    assert [each for each in ids if each.startswith("axes_")] == ["axes_1", "axes_2"]


@pytest.mark.parametrize(
    ("folder", "output", "metric", "message"),
    [
        ("missing", "c.png", "mean_return", "does not exist"),
        ("run", "c.txt", "mean_return", "must end in"),
        ("run", "c.png", "mean_retrun", "did you mean .mean_return"),
        ("young", "c.png", "mean_return", "no mean_return to plot yet"),
    ],
)
def test_errors(tmp_path, folder, output, metric, message):
    write_run(tmp_path / "run", [1])
    write_run(tmp_path / "young", [])
    with pytest.raises(UsageError, match=message):
        plot([tmp_path / folder], tmp_path / output, metric)
    assert not (tmp_path / output).exists()


@pytest.mark.parametrize("name", ["c.png", "c.svg", "c.pdf"])
def test_a_plot_replaces_only_an_earlier_plot(tmp_path, name):
    write_run(run := tmp_path / "run", [1, 2])
    plot([run], output := tmp_path / name)
    earlier = output.read_bytes()
    plot([run], output, x="seconds")
    assert output.read_bytes() != earlier

    output.write_text(drawing := '<?xml version="1.0"?><svg/>')
    (link := tmp_path / f"link-{name}").symlink_to("run/metrics.csv")
    for path in (output, link):
        with pytest.raises(UsageError, match="not an earlier plot"):
            plot([run], path)
    assert (output.read_text(), len(RunFolder(run).metrics())) == (drawing, 2)
