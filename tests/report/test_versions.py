"""Reports say which versions made them."""

import io
import json
import sys
from importlib.metadata import version

import keras
import pytest
import tensorflow as tf

from tapewright.cli.options import write_report
from tapewright.findings import Location, Report, Site
from tapewright.report import Format

OURS = {"tapewright": version("tapewright")}
WHERE = {
    Format.JSON: lambda data: data["versions"],
    Format.SARIF: lambda data: data["runs"][0]["properties"]["versions"],
}


def written(report, format):
    write_report(report, format, None, stream := io.StringIO())
    return stream.getvalue()


@pytest.mark.parametrize("format", WHERE)
def test_the_framework_is_named_only_where_a_program_ran(format):
    ran = WHERE[format](json.loads(written(Report(gradient_calls=1, script_status=0), format)))
    assert ran.items() >= (OURS | {"tensorflow": tf.__version__, "keras": keras.__version__}).items()
    assert WHERE[format](json.loads(written(Report(files_read=1), format))) == OURS


def test_the_page_names_them_too():
    page = written(Report(gradient_calls=1, script_status=0), Format.HTML)
    assert f"tapewright {OURS['tapewright']}, tensorflow {tf.__version__}" in page


@pytest.mark.parametrize("trained_with", ["PyTorch", "TensorFlow"])
def test_a_framework_that_only_a_child_imported_is_named_as_installed(monkeypatch, trained_with):
    for name in ("tensorflow", "keras", "tf_keras", "torch"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    site = Site(Location("a.py", 1, 1, 1, 1), "reaches", framework=trained_with)
    data = json.loads(written(Report(gradient_calls=1, script_status=0, sites=[site]), Format.JSON))
    assert data["versions"].get("keras") == (keras.__version__ if trained_with == "TensorFlow" else None)
    assert ("torch" in data["versions"]) == (trained_with == "PyTorch")
