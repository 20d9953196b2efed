"""What a PyTorch user reads: the cause by its name, a help that fits the line, and none of TensorFlow."""

import re
import runpy
from contextlib import suppress

import pytest
from corpus.programs import check, run
from pytorch.harness import PRELUDE

from tapewright import trace
from tapewright.frameworks import framework_named
from tapewright.report import Format, render
from tapewright.rules import ALL_RULES, RULES, pages
from tapewright.rules.guide import PYTORCH

FOREIGN = re.compile(
    r"(?<!outside-)\btapes?\b|tensorflow|keras|\btf\.|stop_gradient|\bwatch(?:es|ing)?\b"
    r"|trainable_|from_logits",
    re.IGNORECASE,
)
VARIABLE = re.compile(r"(?<!unused-)\bvariables?\b(?!-copy)")
ERROR = "F.mse_loss(net(x), y)"
# Each program, and then parts of what is said of it.
SAID = {
    "inference mode": (
        "with torch.inference_mode():\n    out = net(x)\ndescend(sgd, out.clone().sum())",
        "this runs with gradients off",
        "they are switched off here",
        "move this out of the `with` block",
        "so this fails: `loss` does not require grad",
    ),
    "a decorator": (
        "@torch.no_grad()\ndef act(x):\n    return net(x)\ndescend(sgd, act(x).sum())",
        "switches gradients off for every call of `act`",
        "remove the decorator",
    ),
    "a switch left off": (
        "torch.set_grad_enabled(False)\nout = net(x)\ntorch.set_grad_enabled(True)\ndescend(sgd, out.sum())",
        "they are still off in the forward pass",
    ),
    "a reentrant checkpoint": (
        "from torch.utils.checkpoint import checkpoint\n"
        "descend(sgd, checkpoint(net, x, use_reentrant=True).sum())",
        "help: pass `use_reentrant=False`.",
    ),
    "a gradient penalty": (
        "x.requires_grad_()\n(g,) = torch.autograd.grad(net(x).sum(), x)\n"
        f"descend(sgd, {ERROR} + g.pow(2).mean())",
        "help: pass `create_graph=True`",
    ),
    "a hidden error": (
        "loss = F.mse_loss(net(x).detach(), y)\nloss.requires_grad = True\ndescend(sgd, loss)",
        "use `net(x)` itself",
        "this only hides the error: `loss` becomes a new leaf",
        "so every gradient is None",
    ),
    "a new leaf": (
        "out = net(x).clone().detach().requires_grad_(True)\ndescend(sgd, out.sum())",
        "use `net(x)` itself. To read its gradient, call `retain_grad()`",
    ),
    "a new parameter": (
        "descend(sgd, nn.Parameter(net(x)).sum())",
        "a new `Parameter` takes the value",
        "`torch.func.functional_call`",
    ),
    "a list": (f"descend(sgd, torch.tensor([{ERROR}, net(x).mean()]).sum())", "with `torch.stack`"),
    "NumPy": (
        "errors = (net(x) - y).detach().cpu().numpy()\n"
        "descend(sgd, torch.tensor(np.linalg.norm(errors), requires_grad=True))",
        "keep `net(x) - y` as a tensor",
        "`torch.linalg.norm` in place of `np.linalg.norm`",
    ),
    "NumPy between two layers": (
        "h = torch.from_numpy(net[0](x).detach().numpy())\ndescend(sgd, net[2](h).sum())",
        "help: use `net[0](x)` itself",
    ),
    "NumPy with gradients off": (
        "with torch.no_grad():\n    h = net[0](x).numpy()\ndescend(sgd, net[2](torch.from_numpy(h)).sum())",
        "help: compute `net[0](x)` again with gradients on",
    ),
    "a cast": ("descend(sgd, net(x).to(torch.uint8).float().sum())", "keep `net(x)` in floating point"),
    "a sample": ("descend(sgd, torch.distributions.Normal(net(x), 1.0).sample().sum())", "`rsample()`"),
    "indices": ("descend(sgd, net(x).max(0)[1].float().sum())", "an index from `max` has no gradient"),
    "a hand-written backward pass": (
        "class Same(torch.autograd.Function):\n    @staticmethod\n    def forward(ctx, a):\n"
        "        return a + 0\n    @staticmethod\n    def backward(ctx, g):\n"
        "        return None\ndescend(sgd, Same.apply(net(x)).sum())",
        "one gradient for each argument of `forward`",
        "so every gradient is None",
    ),
    "a flat draw": (
        "descend(sgd, torch.normal(net(x), 0.1).square().sum())",
        "`mean + std * torch.randn_like",
    ),
    "a detached term": (
        f"descend(sgd, {ERROR} + net[0].weight.data.norm())",
        "`.data` has the value and not its history",
        "use `net[0].weight` itself. If the term is only to be reported",
    ),
    "frozen": (f"net.requires_grad_(False)\ndescend(sgd, {ERROR})", " frozen\n", "switch `requires_grad` on"),
    "no leaf": (
        "w = torch.randn(3, requires_grad=True).double()\nw.sum().backward()\nprint(w.grad)",
        "only leaves get a `.grad`",
        "convert it first and make it a leaf last",
    ),
    "an input": ("torch.autograd.grad(net(x).sum(), x)", "call `x.requires_grad_()` before the forward pass"),
    "another model": (
        "spare, other = mlp(), mlp()\ndescend(sgd, other(x).sum())",
        "is not computed from these parameters, but from `other",
        "give the optimizer the parameters that the loss uses",
    ),
    "an unused layer": (
        "descend(sgd, net[0](x).sum())",
        "`net.2.weight` and `net.2.bias` are made here, and `loss` never uses them",
        "leave it out of the optimizer",
    ),
    "a lost clip": (
        f"{ERROR}.backward()\nfor p in net.parameters():\n    p.grad.data.clamp(-1, 1)\nsgd.step()",
        "the result of clipping is thrown away",
        "clip in place",
    ),
}
WITH_PAGE = [name for name, rule in ALL_RULES.items() if PYTORCH in rule.guides]


def helps(report):
    return [(each.rule, each.help) for each in report.findings + report.warnings]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("title", SAID)
def test_a_finding_names_its_cause(title, tmp_path):
    snippet, *parts = SAID[title]
    report = run(PRELUDE + snippet, tmp_path)[0]
    text = render(report)
    assert [part for part in parts if part not in text] == [], text
    assert not FOREIGN.findall(text) + VARIABLE.findall(text)
    assert helps(check(PRELUDE + snippet, tmp_path)) == helps(report)


def test_an_update_by_hand_is_not_told_to_leave_no_grad(tmp_path):
    source = (
        "import torch\nw = torch.ones(3, requires_grad=True)\nfor _ in range(2):\n"
        "    (w**2).sum().backward()\n    with torch.no_grad():\n        w = w - 0.1 * w.grad"
    )
    for report in (run(source, tmp_path)[0], check(source, tmp_path)):
        (finding,) = report.findings
        assert "in place" in finding.help
        assert "optimizer" not in render(report)


@pytest.mark.parametrize(
    "last", ["p.grad.clamp_(-1, 1)", "p.grad = p.grad.clamp(-1, 1)", "print(p.grad.clamp(-1, 1))"]
)
def test_a_clip_that_is_kept_draws_nothing(last, tmp_path):
    source = f"{PRELUDE}{ERROR}.backward()\nfor p in net.parameters():\n    {last}\nsgd.step()"
    assert helps(run(source, tmp_path)[0]) == []


@pytest.mark.parametrize("name", WITH_PAGE)
def test_no_page_has_a_foreign_word(name):
    page = pages.explanation(ALL_RULES[name], PYTORCH)
    assert not FOREIGN.findall(page)
    if name in RULES and RULES[name].find is None:
        assert not VARIABLE.findall(page)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [name for name in WITH_PAGE if name in RULES])
def test_nor_has_the_report_on_its_example(name, tmp_path):
    (path := tmp_path / "bad.py").write_text(RULES[name].guides[PYTORCH].bad)
    with trace() as report, suppress(RuntimeError, ValueError):
        runpy.run_path(str(path))
    assert helps(report)
    for format in (Format.FULL, Format.HTML, Format.SARIF):
        assert not FOREIGN.findall(render(report, format).replace(str(tmp_path), ""))


def test_nor_have_the_list_of_rules_and_the_phrases():
    assert not FOREIGN.findall(pages.summaries(PYTORCH))
    assert not FOREIGN.findall(repr(tuple(framework_named("torch").phrases)[:-1]))


def test_the_search_for_foreign_words_finds_them():
    found = FOREIGN.finditer(pages.explanation(RULES["unwatched"], "TensorFlow"))
    assert {"tape", "tf.", "watch"} <= {match[0] for match in found}
