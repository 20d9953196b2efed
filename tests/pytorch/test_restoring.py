"""A recording leaves nothing behind, whatever modes it opens and closes in."""

import sys
import threading
import warnings

import pytest
import torch
from pytorch.harness import PRELUDE, ran
from torch import nn
from torch.overrides import BaseTorchFunctionMode, _get_current_function_mode_stack

import tapewright


def state():
    owners = [
        torch,
        torch.autograd,
        torch.utils,
        torch.jit,
        warnings,
        threading.Thread,
        nn.Parameter,
        nn.Module,
    ]
    owners += [*torch.autograd.Function.__mro__, type(torch.autograd.Variable), torch.optim.Optimizer]
    hooks = [each for name, each in vars(nn.modules.module).items() if name.endswith("_hooks")]
    functions = [{n: v for n, v in vars(each).items() if not isinstance(v, type(torch))} for each in owners]
    return functions, list(map(len, hooks)), _get_current_function_mode_stack()


def step():
    net = nn.Linear(1, 1)
    net(torch.ones(1)).sum().backward()
    torch.optim.SGD(net.parameters(), lr=0.1).step()


def test_everything_is_restored():
    step()  # PyTorch imports more of itself
    before = state()
    with tapewright.trace():
        step()
        assert state() != before
    assert state() == before
    assert nn.Parameter(torch.ones(1), requires_grad=False).tolist() == [1]


@pytest.mark.parametrize("make", [BaseTorchFunctionMode, lambda: torch.device("cpu")])
@pytest.mark.parametrize("begins_first", [True, False])
@pytest.mark.parametrize("ends_first", [True, False])
def test_a_mode_may_overlap_the_recording(make, begins_first, ends_first):
    mode, recording = make(), tapewright.trace()
    entered = {each: each.__enter__() for each in [mode, recording][:: 1 if begins_first else -1]}
    step()
    first, last = [mode, recording][:: 1 if ends_first else -1]
    first.__exit__(None, None, None)
    [left] = _get_current_function_mode_stack()
    last.__exit__(None, None, None)
    assert type(left).__module__.startswith("tapewright") == ends_first
    assert _get_current_function_mode_stack() == []
    assert [site.verdict for site in entered[recording].sites] == ["reaches"]


def test_both_frameworks_in_one_process(tmp_path):
    pytest.importorskip("tensorflow")
    snippet = """
        import tensorflow as tf

        weight = tf.Variable(2.0)
        with tf.GradientTape() as tape:
            loss = weight * 3.0 + tf.square((weight * weight).numpy())  # expect: host-escape
        tape.gradient(loss, weight)
        descend(sgd, F.mse_loss(net(x).round(), y))  # expect: zero-gradient-op
    """
    ran(snippet, tmp_path)


@pytest.mark.xfail(sys.version_info < (3, 11), reason="`executing` parses the source again")
def test_a_warning_is_still_shown_once(tmp_path):
    """Reading the program's source, invalid escape and all, comes between the two."""
    step()
    path = tmp_path / "program.py"
    loop = "for _ in range(3):\n    torch.tensor(y)\n    descend(sgd, net(x).sum())\n"
    path.write_text(PRELUDE + loop + r"'\d'")
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        code = compile(path.read_text(), path, "exec")
        shown.clear()
        with tapewright.trace():
            exec(code, {"__name__": "program"})
    assert [(each.filename, each.category) for each in shown] == [(str(path), UserWarning)]
