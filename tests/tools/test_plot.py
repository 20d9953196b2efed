import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tapewright.errors import UsageError
from tapewright.rl.aggregate import estimate
from tapewright.rl.curves import band, group, plot, read_series
from tapewright.rl.runs.folder import Record, RunFolder


def write_run(path, returns, seed=0, finished=True, algorithm="ppo", env="CartPole-v1", settings=None):
    folder = RunFolder(path)
    path.mkdir(parents=True)
    folder.start(Record(algorithm, env, seed, "default", settings or {"gamma": 0.9}, None, None, {}, {}, {}))
    rows = [f"{100 * row},{row},{value}\n" for row, value in enumerate(returns, 1)]
    folder.metrics_file.write_text("step,seconds,mean_return\n" + "".join(rows))
    if finished:
        folder.finish({})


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
