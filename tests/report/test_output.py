"""`--output` replaces an earlier report, and no other file."""

import io
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tapewright.cli import app
from tapewright.cli.options import write_report
from tapewright.errors import UsageError
from tapewright.findings import Finding, Location, NotChecked, Report
from tapewright.report import Format, render

SOURCE = 'print("my only copy")\n'
FINDING = Finding("host-escape", "none", "cut", "here", "keep it", Location("a b.py", 1, 1, 1, 2, 3, "x"))
SKIPPED = NotChecked("old.py", "syntax error")
REPORTS = [
    Report(),
    Report(gradient_calls=0),
    Report(not_checked=[SKIPPED]),
    Report([FINDING] * 2, not_checked=[SKIPPED] * 2, gradient_calls=1234),
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tapewright(*arguments):
    return app(arguments, standalone_mode=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(*arguments, because):
    before = files()
    with pytest.raises(UsageError, match=because):
        tapewright(*arguments)
    assert files() == before


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("name", ["gui.pyw", "TRAIN.PY", "train", "book.IPYNB"])
def test_an_input_is_kept_whatever_its_name(command, name):
    Path(name).write_text(SOURCE)
    assert_refused(command, "--output", name, name, because="is an input")


@pytest.mark.parametrize(
    "content",
    [
        SOURCE,
        "step,seconds\n1,2\n",
        '{"version": 1, "findings": []}',
        "<!doctype html><title>mine</title>",
        "My notes.\nNo fault found.\n",
        "No fault found.\nMy notes.\n",
    ],
)
@pytest.mark.parametrize("name", ["file", "link", "hard-link", "new/../file"])
def test_a_file_that_is_no_report_is_kept_by_any_of_its_names(name, content):
    Path("file").write_text(content)
    Path("link").symlink_to("file")
    Path("hard-link").hardlink_to("file")
    assert_refused("check", "--output", name, because="not an earlier report")


@pytest.mark.parametrize("name", ["__init__.py", "link", "pyproject.toml", "NEW.PY"])
def test_the_name_of_a_source_file_is_refused_even_if_there_is_nothing_in_it(name):
    Path("__init__.py").touch()
    Path("link").symlink_to("__init__.py")
    assert_refused("check", "--output", name, because="source code")


@pytest.mark.parametrize("argument", ["r.json", "--earlier=./r.json"])
def test_a_report_that_the_script_is_given_is_kept(argument):
    Path("r.json").write_text(render(Report(), Format.JSON))
    assert_refused("run", "--output", "r.json", "compare.py", argument, because="is an input")


@pytest.mark.parametrize("name", [".", "file/r.json", "loop"])
def test_an_impossible_path_is_refused_before_the_program_is_read(name):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    assert_refused("run", "--output", name, "absent.py", because="cannot write")


@pytest.mark.parametrize("format", Format)
@pytest.mark.parametrize("report", REPORTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_report_is_replaced(format, report, line_end):
    Path("report").write_text(render(report, format), encoding="utf-8", newline=line_end)
    assert tapewright("check", "--format", "json", "--output", "report") == 0
    assert Path("report").read_text() == render(Report(), Format.JSON)


def test_missing_folders_are_made():
    tapewright("check", "--format", "json", "--output", "new/r.json")
    assert json.loads(Path("new/r.json").read_text())["findings"] == []


def test_standard_output_takes_a_report(capfd):
    tapewright("check", "--output", "/dev/stdout")
    assert capfd.readouterr().out == "No file was read, so nothing was checked.\n"


def test_a_file_that_the_program_made_meanwhile_is_kept_and_the_findings_are_shown():
    Path("log").write_text("epoch 1\n")
    with pytest.raises(UsageError, match="not an earlier report"):
        write_report(Report([FINDING]), Format.JSON, Path("log"), stream := io.StringIO())
    assert "error[host-escape]" in stream.getvalue()
    assert files() == {Path("log"): b"epoch 1\n"}


def test_a_write_that_fails_half_way_leaves_the_earlier_report():
    tapewright("check", "--output", "report")
    before = files()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "tapewright", "check", "--format", "html", "--output", "report"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, files()) == (2, before)
    assert "File too large" in done.stderr
