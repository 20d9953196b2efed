"""Each way to cut a gradient, and the correct programs that look like one."""

import re
from pathlib import Path

import pytest
from pytorch.harness import checked, ran

_, *PARTS = re.split(
    r"^## (.*)\n", Path(__file__).with_name("cuts.txt").read_text("utf-8"), flags=re.MULTILINE
)
SNIPPETS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("title", SNIPPETS)
def test_run(title, tmp_path):
    report = ran(SNIPPETS[title], tmp_path)
    if title.startswith("right"):
        assert {site.verdict for site in report.sites} == {"reaches"}


@pytest.mark.parametrize(
    "title", [title for title in SNIPPETS if re.search("log-probability|student", title)]
)
def test_check_blames_the_same_one_of_two_cuts(title, tmp_path):
    checked(SNIPPETS[title], tmp_path)
