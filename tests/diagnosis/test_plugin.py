"""`pytest --tapewright`, in a pytest of its own."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tapewright import pytest_plugin

TESTS = """
import unittest
import pytest, tensorflow as tf
from tapewright.testing import assert_does_not_reach, assert_reaches
w = tf.Variable(1.0)

@tf.function
def step(cut):
    with tf.GradientTape() as tape:
        loss = w * w + (tf.round(w) if cut else w)
    return tape.gradient(loss, w)

@pytest.fixture
def sound():
    yield step(False)
    step(False)

@pytest.fixture
def before():
    step(True)

@pytest.fixture(scope="session")
def shared():
    step(True)

@pytest.fixture
def raising():
    step(True)
    raise ValueError("its own")

@pytest.fixture
def after():
    yield
    step(True)

@pytest.fixture(scope="module")
def at_the_end():
    yield
    step(True)

def test_cut(): step(True)
def test_cut_again(): step(True)
def test_sound(sound): step(False)
def test_probe(): assert_does_not_reach(lambda: tf.round(w), [w])
def test_before(before): pass
def test_shared(shared): pass
def test_raising(raising): pass
def test_after(after): pass
def test_innocent(): pass

def slope(function):
    with tf.GradientTape() as tape:
        loss = function(w - 1)
    tape.gradient(loss, w)

def test_warned(): slope(tf.sqrt)
def test_not_finite(): slope(tf.math.log)
def test_probe_of_a_slope(): assert_reaches(lambda: tf.math.log(w - 1), [w])

@pytest.mark.xfail(strict=True)
def test_expected(): step(True)

class TestCase(unittest.TestCase):
    def setUp(self): step(True)
    def test_set_up(self): pass

def test_last(at_the_end): pass
"""
DIAGNOSIS = "error[no-gradient-op]: a term of the loss trains nothing"


def pytest_in(folder, tests, *options):
    (folder / "test_mine.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_a_cut_in_a_test_or_its_fixtures_fails_that_test(tmp_path):
    output = pytest_in(tmp_path, TESTS, "--tapewright", "--junitxml=results.xml").stdout
    cases = ElementTree.parse(tmp_path / "results.xml").iter("testcase")
    outcomes = {
        case.get("name"): (each.tag, DIAGNOSIS in (each.text or "")) for case in cases for each in case
    }
    assert outcomes == {
        **{f"test_{name}": ("failure", True) for name in ("cut", "cut_again", "before", "shared", "set_up")},
        **{f"test_{name}": ("error", True) for name in ("after", "last")},
        "test_not_finite": ("failure", False),
        "test_raising": ("error", False),
        "test_expected": ("skipped", False),
    }
    assert DIAGNOSIS in output.partition("Captured tapewright setup")[2].splitlines()[1]
    assert "warning[non-finite]" in output.partition("warnings summary")[2].partition("test_warned")[2]


def test_the_plugin_costs_nothing_when_off(tmp_path):
    tests = """import sys
def test_nothing_is_loaded():
    assert "tapewright.pytest_plugin" in sys.modules
    assert not {"tapewright.record", "tensorflow", "torch"} & set(sys.modules)
"""
    assert "1 passed" in pytest_in(tmp_path, tests).stdout


def test_wrong_settings_are_a_usage_error(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.tapewright]\nignore = ['no-such-rule']\n")
    done = pytest_in(tmp_path, "def test_it(): pass", "--tapewright")
    assert (done.returncode, "no-such-rule" in done.stdout) == (pytest.ExitCode.USAGE_ERROR, True)


def test_no_hook_is_a_wrapper_of_the_kind_that_an_old_pluggy_refuses():
    members = [*vars(pytest_plugin).values(), *vars(pytest_plugin._Plugin).values()]
    options = [member.pytest_impl for member in members if hasattr(member, "pytest_impl")]
    assert options
    assert not any(each.get("wrapper") for each in options)
