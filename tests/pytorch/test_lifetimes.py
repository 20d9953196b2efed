"""What happens to gradients, weights, optimizers and modes from one step to the next."""

import re
from pathlib import Path

import pytest
from pytorch.harness import ran


def snippets(topic):
    text = Path(__file__).with_name(f"{topic}.txt").read_text("utf-8")
    _, *parts = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    return {f"{topic}: {title}": code for title, code in zip(parts[::2], parts[1::2], strict=True)}


TOPICS = ["stale_gradients", "unregistered", "never_updated", "recreated_state", "training_mode"]
SNIPPETS = {title: code for topic in TOPICS for title, code in snippets(topic).items()}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_words(report, code):
    """`# says:` gives a part of the headline, the label or the help, and `# level:` the level."""
    for found in report.findings + report.warnings:
        for words in re.findall(r"# says: (.*)", code):
            assert words in f"{found.message} {found.label} {found.help}"
        assert found.level == ("warning" if "# level: warning" in code else "error")


@pytest.mark.parametrize("title", SNIPPETS)
def test_run(title, tmp_path):
    assert_words(ran(SNIPPETS[title], tmp_path), SNIPPETS[title])
