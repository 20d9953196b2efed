"""The edits for real findings, in this process, and then the whole command, with its trials and twins."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pytest
from corpus.programs import output_of
from pytorch.harness import PRELUDE

import tapewright
from tapewright.editing.files import Edit, Proposal
from tapewright.editing.patch import Patch
from tapewright.fix import search
from tapewright.fix.command import fix
from tapewright.fix.proposing import propose
from tapewright.fix.trials import Script, Trials
from tapewright.fix.trials.outcome import Outcome
from tapewright.frameworks.torch.edits import VOCABULARY

_, *PARTS = re.split(
    r"^## (.*)\n", Path(__file__).with_name("edits.txt").read_text("utf-8"), flags=re.MULTILINE
)
DIFFS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def versions(title):
    lines = DIFFS[title].strip("\n").split("\n")
    return ["".join(f"{line[1:]}\n" for line in lines if line[0] != sign) for sign in "+-"]


def after_prelude(text):
    return text.partition(PRELUDE.splitlines(keepends=True)[-1])[2]


@pytest.mark.parametrize("title", DIFFS)
def test_the_likeliest_edit(title):
    before, after = versions(title)
    Path("train.py").write_text(PRELUDE + before)
    with suppress(RuntimeError, TypeError, ValueError), tapewright.trace() as report:
        output_of(Path("train.py").absolute())
    finding, *_ = report.findings + report.warnings
    start = Patch(VOCABULARY)
    proposals = propose(finding, start, Outcome("torch", main="train.py"))
    assert after_prelude(start.extended(proposals[:1]).file("train.py").text) == after


@pytest.fixture(scope="module")
def trials():
    with Trials() as shared:
        yield shared


@pytest.fixture
def run(trials, capsys):
    def run(snippet, steps=20):
        Path("train.py").write_text(PRELUDE + dedent(snippet))
        status = fix(Script("train.py", (), steps, 300), trials, write=True)
        said = capsys.readouterr().err
        assert not re.search(r"(?<!outside-)tape(?!wright)|Keras|\btf\.", said)
        return status, said, after_prelude(Path("train.py").read_text())

    return run


@pytest.mark.parametrize(
    ("title", "says"),
    [
        ("a fake batch stays detached for the critic", "over 2 steps with the same weights, the losses"),
        ("a scaled initial value", "Verified: no finding remains"),
        ("a step by hand that rebinds", "over 3 steps with the same weights"),
        ("layers in a list", "An update now takes 6 variables, where it took 2."),
    ],
)
def test_a_patch_is_verified_and_written(run, title, says):
    before, after = versions(title)
    status, said, text = run(before)
    assert (status, text) == (0, after)
    assert says in said


def test_a_cut_that_is_a_warning_at_the_end_is_mended_though_the_trial_is_stopped(run):
    _, said, text = run(
        """
        head = nn.Linear(1, 1)
        adam = torch.optim.Adam([*net.parameters(), *head.parameters()])
        while True:
            descend(adam, F.mse_loss(head(net(x).detach()), y))
        """,
        steps=3,
    )
    assert "warning[stop-gradient]" in said
    assert "head(net(x))" in text


def test_the_twins_show_that_a_number_had_a_shape(run):
    status, _, text = run(
        """
        scores = [net(row).item() for row in x]
        descend(sgd, (torch.tensor(scores) * y[:, 0]).sum())
        """
    )
    assert status == 0
    assert "[net(row).squeeze() for row in x]" in text


def test_code_that_did_not_run_may_need_a_tensor_without_a_gradient(run):
    status, said, text = run(
        """
        out = net(x).detach()
        descend(sgd, F.mse_loss(out, y))
        if x.sum() > 100:
            print(out.mean().item())
            np.save("out", out)
        """
    )
    assert (status, ".detach()" in text) == (1, True)
    assert f"no trial ran train.py:{PRELUDE.count(chr(10)) + 6}, which uses it" in said


@pytest.mark.parametrize(
    ("code", "objection"),
    [
        ("(net(x) + 0 * torch.rand(()))", "at step 1 the draws from `torch` change"),
        ("(net(x) + first - net(x).detach())", "at step 2 the loss changes"),
    ],
)
def test_a_wrong_edit_is_refused(run, monkeypatch, code, objection):
    def wrongly(_, patch, __):
        start = patch.file("train.py").text.index("net(x).data")
        return [Proposal("wrongly", (Edit("train.py", start, start + len("net(x).data"), code),))]

    monkeypatch.setattr(search, "propose", wrongly)
    status, said, _ = run(
        """
        first = net(x).detach()
        for _ in range(2):
            descend(sgd, F.mse_loss(net(x).data, y))
        """
    )
    assert status == 1
    assert f"Tried (wrongly), but {objection}" in said


def test_a_trial_has_only_its_own_framework(trials):
    Path("train.py").write_text(f"{PRELUDE}import sys\nsys.exit('tensorflow' in sys.modules)")
    outcome = trials.run(Script("train.py", (), 1, 300), {})
    assert (outcome.framework, outcome.failure) == ("torch", None)


def test_a_pytorch_program_asks_for_pytorch():
    """Asking whether TensorFlow is there, as many libraries do, does not make it a TensorFlow program."""
    Path("train.py").write_text("import importlib.util\nimportlib.util.find_spec('tensorflow')\nimport torch")
    hide = "import sys; sys.modules['torch'] = None; from tapewright.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", hide, "fix", "train.py"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert result.stderr.endswith(
        "error: this needs torch; install it with: pip install 'tapewright[torch]'\n"
    )
