"""Make each layer and see which parameters it has, and ask each distribution whether it has `rsample`."""

import contextlib
import operator
import warnings

import torch

_ARGUMENTS = [(), (4,), (4, 4), (4, 4, 2), (4, 4, [2]), (2, 4)]


def names():
    for space, base in (("nn", torch.nn.Module), ("distributions", torch.distributions.Distribution)):
        for name, found in vars(getattr(torch, space)).items():
            if isinstance(found, type) and issubclass(found, base):
                yield f"{space}.{name}"


def measure(name):
    cls = operator.attrgetter(name)(torch)
    if name.startswith("distributions."):
        return "distribution\t" + {True: "+", False: "-"}.get(cls.has_rsample, ">")
    for arguments in _ARGUMENTS if "Parallel" not in name and name != "nn.Transformer" else ():
        with contextlib.suppress(Exception), warnings.catch_warnings(), torch.random.fork_rng():
            warnings.simplefilter("ignore")
            parameters = [each for each, _ in cls(*arguments).named_parameters()]
            return "layer\t" + (" ".join(parameters) if set(parameters) <= {"weight", "bias"} else "weights")
    return None
