"""What counts as the user's code, and that much of it does not stall a search."""

import pytest
from diagnosis.harness import diagnose, write

from tapewright.record import joining, round_trips
from tapewright.source.ownership import is_users


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("target/library/core.py", False),
        ("target/single.py", False),
        ("target/library/added_by_the_user.py", True),
        ("target/train.py", True),
        ("target/mine/model.py", True),
        ("old-1.0-py3.11.egg/old/core.py", False),
    ],
)
def test_a_library_is_what_an_installer_put_there(tmp_path, file, expected):
    records = {
        "library-1.0.dist-info/RECORD": "library/core.py,sha256=x,1\nsingle.py,,\n",
        "mine-1.0.dist-info/RECORD": "__editable__.mine-1.0.pth,,\n",
        "mine.egg-info/SOURCES.txt": "mine/model.py\n",
    }
    for name, text in records.items():
        (tmp_path / "target" / name).parent.mkdir(parents=True)
        (tmp_path / "target" / name).write_text(text)
    assert is_users(str(tmp_path / file)) is expected


@pytest.mark.parametrize(("module", "bound"), [(round_trips, "_MAX_WORK"), (joining, "_MAX_WORK_PER_GRAPH")])
def test_a_search_that_was_cut_short_never_says_reaches(tmp_path, monkeypatch, module, bound):
    program = """
        with tf.GradientTape() as tape:
            out = net(x)
            penalty = out.numpy()
            scaled = np.square(penalty) + 1
            loss = tf.reduce_mean(out) + tf.reduce_mean(scaled)
        tape.gradient(loss, weights)
    """
    assert [site.verdict for site in diagnose(write(tmp_path, program)).sites] == ["fault"]
    monkeypatch.setattr(module, bound, 0)
    (site,) = diagnose(write(tmp_path, program)).sites
    assert (site.verdict, "too many possible origins" in site.reason) == ("unknown", True)
