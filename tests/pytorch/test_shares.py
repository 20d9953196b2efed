"""What trains what is measured rightly, and the program does not notice."""

import runpy

import pytest
from pytorch.harness import program

from tapewright.findings.shares import Layer
from tapewright.frameworks import FRAMEWORKS
from tapewright.record.session import Session

TWO_TERMS = """
from torch.utils.checkpoint import checkpoint
head = nn.Linear(1, 1)
heard = []
optimizer = torch.optim.SGD([*net.parameters(), *head.parameters()], lr=0.1)
def body(given):
    heard.append("forward")
    return net(given)
for _ in range(3):
    out = {forward}
    fit = F.mse_loss(head(out), y)
    size = 0.5 * out.abs().mean()
    loss = fit
    loss += size
    {after}
    descend(optimizer, loss)
    heard.append([each.grad.tolist() for each in net.parameters()])
"""


def measured(folder, forward="body(x)", after=""):
    path = folder / "program.py"
    path.write_text(program(TWO_TERMS.format(forward=forward, after=after)).source)
    with Session(FRAMEWORKS, measures=True) as session:
        heard = runpy.run_path(str(path))["heard"]
    plain = runpy.run_path(str(path))
    assert heard == plain["heard"]
    assert session.report.not_checked == []
    [shares] = session.report.shares
    last = [each for each in shares.gradients if each.step == 3]
    return shares, {(shares.terms[e.term].title, shares.layers[e.layer]): e.norm for e in last}, plain


def test_each_term_has_its_own_share(tmp_path):
    shares, norms, plain = measured(tmp_path)
    whole = sum(float(each.grad.square().sum()) for each in plain["head"].parameters()) ** 0.5
    head = Layer("head", "head")
    assert norms["whole loss", head] == norms["fit", head] == pytest.approx(whole)
    assert ("size", head) not in norms
    assert 0 < norms["size", ("net", "0")] != norms["whole loss", ("net", "0")]
    [move] = [each for each in shares.moves if (each.step, shares.layers[each.layer]) == (3, head)]
    assert move.update == pytest.approx(0.1 * whole, rel=1e-4)


@pytest.mark.parametrize(
    "variant",
    [
        {"after": "out.register_hook(lambda _: heard.append('hook'))"},
        {"forward": "checkpoint(body, x, use_reentrant=False)"},
    ],
)
def test_the_programs_own_code_is_not_run_again(variant, tmp_path):
    _, norms, _ = measured(tmp_path, **variant)
    assert {term for term, _ in norms} == {"whole loss"}
