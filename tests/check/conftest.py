from pathlib import Path

import pytest

from tapewright.check import check_content
from tapewright.cli import main
from tapewright.settings.silencing import Silencer


@pytest.fixture(scope="session")
def check(tmp_path_factory):
    """The report on some source, as if it were a file in an empty folder."""
    folder = tmp_path_factory.mktemp("empty")

    def report(source, name="program.py"):
        return check_content(
            source.encode() if isinstance(source, str) else source, folder / name, Silencer()
        )

    return report


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write files into a new working folder."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def tapewright(monkeypatch, capsys):
    """Run the command line in this process. Gives the exit status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["tapewright", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run
