"""The rules that read numbers and shapes, and the correct programs that look like their faults."""

import math
import re
from pathlib import Path

import pytest
import torch
from pytorch.harness import checked, ran

from tapewright.frameworks.torch.recording.measuring import numbers

_, *PARTS = re.split(
    r"^## (.*)\n", Path(__file__).with_name("numbers.txt").read_text("utf-8"), flags=re.MULTILINE
)
SNIPPETS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def everything(report):
    return report.findings + report.warnings


@pytest.mark.parametrize("title", SNIPPETS)
def test_run_and_check(title, tmp_path):
    snippet = SNIPPETS[title]
    found = everything(ran(snippet, tmp_path))
    said = " ".join(f"{each.message} {each.label} {each.help}" for each in found)
    for words in re.findall(r"^# says: (.*)", snippet, flags=re.MULTILINE):
        assert words in said
    assert not re.search(r"tf\.|tape|Keras|axis=|keepdims", said)
    if not title.startswith(("non-finite", "dead", "zero")) and "# check: needs the values" not in snippet:
        read = everything(checked(snippet, tmp_path))
        assert [(e.location.line, e.help) for e in read] == [(e.location.line, e.help) for e in found]


def test_norms_are_zero_or_infinite_only_when_an_element_is():
    class Subclass(torch.Tensor):
        pass

    twice = torch.sparse_coo_tensor([[0, 0, 1]], [1.0, 2.0, 4.0], (3,))
    known = [
        (torch.full((4,), 6e4, dtype=torch.float16), 1.2e5),
        (torch.full((4,), 2.0**100, dtype=torch.bfloat16), 2.0**101),
        (torch.full((4,), 1e-30), 2e-30),
        (torch.full((4,), 1e300, dtype=torch.float64), 2e300),
        (torch.tensor([3 + 4j]), 5),
        (torch.ones(4).as_subclass(Subclass), 2),
        (twice, 5),
        (torch.zeros(2), 0),
        (torch.zeros(0), 0),
        (torch.tensor([1, -math.inf]), math.inf),
        (torch.tensor([1, math.nan]), math.nan),
    ]
    tensors, expected = zip(*known, strict=True)
    assert numbers.norms(list(tensors)) == pytest.approx(list(expected), rel=1e-3, abs=0, nan_ok=True)
    assert numbers.norms([torch.ones(2, device="meta"), None]) == [None, None]


def test_what_is_kept_is_bounded_and_no_tensor_of_the_programs(tmp_path):
    snippet = """
    import gc, weakref
    def count():
        return sum(type(each) is torch.Tensor for each in gc.get_objects())
    counts = []
    for step in range(1, 26):
        out = net(x).exp()
        root, alive = out.sqrt(), weakref.ref(out)
        del out
        descend(sgd, root.mean())
        del root
        assert alive() is None
        counts += [count()] if step in (12, 25) else []
    assert counts[0] == counts[1]
    """
    assert ran(snippet, tmp_path).gradient_calls == 25
