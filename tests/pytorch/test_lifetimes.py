"""What happens to gradients, weights, optimizers and modes from one step to the next."""

import re
import runpy
from pathlib import Path

import pytest
from corpus.programs import check
from pytorch.harness import program, ran

import tapewright


def snippets(topic):
    text = Path(__file__).with_name(f"{topic}.txt").read_text("utf-8")
    _, *parts = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    return {f"{topic}: {title}": code for title, code in zip(parts[::2], parts[1::2], strict=True)}


TOPICS = ["stale_gradients", "unregistered", "never_updated", "recreated_state", "training_mode"]
SNIPPETS = {title: code for topic in TOPICS for title, code in snippets(topic).items()}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def traced(snippet, folder):
    """For a program that takes no gradient."""
    (path := folder / "program.py").write_text(program(snippet).source)
    with tapewright.trace() as report:
        runpy.run_path(str(path))
    return report


def outline(report):
    return [
        (each.rule, each.level, each.location.line, each.help) for each in report.findings + report.warnings
    ]


def assert_words(report, code):
    """`# says:` gives a part of the headline, the label or the help, and `# level:` the level."""
    for found in report.findings + report.warnings:
        for words in re.findall(r"# says: (.*)", code):
            assert words in f"{found.message} {found.label} {found.help}"
        assert found.level == ("warning" if "# level: warning" in code else "error")


@pytest.mark.parametrize("title", SNIPPETS)
def test_run_and_check_agree(title, tmp_path):
    code = SNIPPETS[title]
    seen, read = ran(code, tmp_path), check(program(code).source, tmp_path)
    assert_words(seen, code)
    if "# check: needs the values" in code:
        assert outline(read) == []
    elif "# check: has other words" in code:
        assert outline(read)[0][:3] == outline(seen)[0][:3]
    else:
        assert outline(read) == outline(seen)


def test_steps_with_no_backward_pass(tmp_path):
    report = traced(
        """
        for _ in range(8):
            F.mse_loss(net(x), y).backward
            sgd.step()
        """,
        tmp_path,
    )
    (found,) = report.findings
    assert (found.rule, found.help) == ("never-updated", "write `backward()`.")
    assert found.location.text.strip().endswith(".backward")


def test_steps_that_only_draw_a_schedule(tmp_path):
    report = traced("for _ in range(9): sgd.step()", tmp_path)
    assert report.findings + report.warnings + report.sites == []


def test_a_model_whose_layers_are_all_hidden(tmp_path):
    report = traced(
        """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = [nn.Linear(3, 1)]

        model = Model()
        try:
            torch.optim.Adam(model.parameters())
        except ValueError:
            pass
        """,
        tmp_path,
    )
    (found,) = report.findings
    assert (found.rule, found.help) == ("unregistered", "use `nn.ModuleList`.")


def test_a_second_session_takes_over_a_training(tmp_path):
    (path := tmp_path / "program.py").write_text(program("").source)
    names = runpy.run_path(str(path))
    for _ in range(2):
        with tapewright.trace() as report:
            for _ in range(9):
                names["descend"](names["sgd"], (names["net"](names["x"]) - names["y"]).square().mean())
        assert report.findings + report.warnings == []
        assert [site.verdict for site in report.sites] == ["reaches"]


def test_a_library_has_yet_to_sync_its_target_network(tmp_path):
    pytest.importorskip("stable_baselines3")
    snippet = """
        from stable_baselines3 import DQN
        DQN("MlpPolicy", "CartPole-v1", learning_starts=4, train_freq=1, batch_size=4).learn(16)
    """
    assert ran(snippet, tmp_path).gradient_calls >= 8
