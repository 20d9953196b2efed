from pathlib import Path

import pytest
from fix.harness import Fixed

from tapewright.fix.command import fix
from tapewright.fix.trials import Script, Trials


@pytest.fixture(scope="session")
def trials():
    """One worker for all the tests, which spares each the import of TensorFlow."""
    with Trials() as shared:
        yield shared


@pytest.fixture
def run(trials, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(source, *arguments, write=True, steps=5):
        Path("train.py").write_text(source)
        status = fix(Script("train.py", arguments, steps, 300), trials, write=write)
        fixed = Fixed(status, *capsys.readouterr(), Path("train.py").read_text())
        assert status == 0 or fixed.text == source
        return fixed

    return run
