"""Which notebooks are taken for Python."""

import json

import pytest

from tapewright.source.notebook import cells_of
from tapewright.source.reading import UnreadableError


def notebook(ran=None, kernel=None):
    metadata = {"language_info": {"name": ran}, "kernelspec": {"language": kernel}}
    return json.dumps({"cells": [{"cell_type": "code", "source": "x"}], "metadata": metadata}).encode()


@pytest.mark.parametrize(
    "raw", [notebook(), notebook(""), notebook("python", "R"), notebook(kernel="Python")]
)
def test_python_is_read(raw):
    assert len(cells_of(raw, "a.ipynb")) == 1


@pytest.mark.parametrize("raw", [notebook("R"), notebook("R", "python"), notebook(kernel="R")])
def test_another_language_is_named(raw):
    with pytest.raises(UnreadableError, match="a notebook in R, not in Python"):
        cells_of(raw, "a.ipynb")
