"""Call each function with every list of small arguments that it accepts, and differentiate the results."""

import contextlib
import operator
import re
import warnings

import torch

_NAMESPACES = ("", "Tensor.", "nn.functional.", "linalg.", "special.", "fft.")
_HAS_EFFECTS = re.compile(
    r"_.*|.*_|backward|register.*|retain_grad|pin_memory|cuda|xpu|ipu|mtia|share.*|record_stream|module_load"
    r"|.*(cudnn|mkldnn|miopen|fbgemm|quantize|sparse|stats|elemt|native|fused|_cell|storage).*|resize.*|sym_.*"
    r"|new.*|.*empty.*|lobpcg|.*lu_.*|ldl_solve|gru|lstm|rnn_.*|max_unpool.*"
)
_SHAPES = {"M": (3, 3), "V": (3,), "T": (3, 3, 3), "P": (3, 3, 4, 4), "K": (3, 3, 2, 2), "G": (3, 4, 4, 2)}
_SHAPES |= {"U": (3, 3, 3, 3, 3), "Q": (4, 4, 4, 4), "A": (3, 2, 3)}
_PLAIN = {
    "0": 0,
    "1": 1,
    "2": 2,
    "3": 3,
    "9": 9,
    "h": 0.5,
    "n": None,
    "t": True,
    "e": "ij,jk->ik",
    "s": "sum",
}
_PLAIN |= {"(": (1, 1), ")": (3,), "[": (3, 3), "]": (1, 0), "{": (3, 3, 3, 3), "<": (3, 1)}
_CALLS = """M V T P U Q S MM VV MV TT MMM VVV MVM MVV VMV TTT MMMM MMV MMT M0 M1 M2 M3 M9 V2 T2 P2 Q2 U2 P3
    Mh M01 M11 M02 M10 MM1 MMh M011 M021 M( M) M[ M] M< M(] M0< M]] Q(( L L0 MJ MI MMJ M0I M0J MI0 MJ0 M0IM
    M0JM M0IMs M0JMs M0Jh M0Ih MB MBh MBM BMM B BB I J II JM IM JMZ PK UU PKV TTV UUV PG A{ eMM M)V M)VV
    P3VV Mnnnnt MnnVVt Mhh SM VM VJ VVJ Mh0 M0RM M0RMs M0Rh J3"""
_FAR = 4


def names():
    overridable = {
        id(each) for group in torch.overrides.get_overridable_functions().values() for each in group
    }
    for space in _NAMESPACES:
        owner = operator.attrgetter(space[:-1])(torch) if space else torch
        for name in filter(lambda name: not _HAS_EFFECTS.fullmatch(name), dir(owner)):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found = getattr(owner, name, None)
            if (
                callable(found)
                and name.islower()
                and (id(found) in overridable or "." in space or name == "normal")
            ):
                yield space + name


def measure(name):
    """The kind of each result and the effect on each positional argument, or None if no call succeeds."""
    function, seen, marks = operator.attrgetter(name)(torch), {}, {}
    with warnings.catch_warnings(), torch.random.fork_rng():
        warnings.simplefilter("ignore")
        for letters in _CALLS.split():
            if outputs := _outputs(function, _arguments(letters)):
                usual = (letters[0] in "IJB", len(letters) > 2)
                seen.setdefault(usual, set()).add("".join("f" if _is_smooth(e) else "d" for e in outputs))
                for index, letter in enumerate(letters):
                    marks.setdefault(index, set()).add(_effect(function, letters, index, letter, outputs))
    if not seen:
        return None
    results = seen[min(seen)]  # of the shortest calls on floats, if it takes any
    kinds = set("".join(results))
    result = results.pop() if len(results) == 1 else f"{kinds.pop()}*" if len(kinds) == 1 else "?"
    effects = (next(mark for mark in "+~-!k." if mark in marks[index]) for index in sorted(marks))
    return f"{result}\t{''.join(effects).rstrip('.')}"


def _is_smooth(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def _arguments(letters, moved=None, seed=0):
    """The one at `moved` has other values, which for an odd seed are far off and of either sign."""
    made = []
    for index, letter in enumerate(letters):
        own = seed if index == moved else 0
        random = torch.Generator().manual_seed(100 * own + index)

        def floats(shape, own=own, random=random):
            values = 0.05 + 0.9 * torch.rand(shape, generator=random)
            return (2 * _FAR * values - _FAR) if own % 2 else values

        if letter in _SHAPES:
            made.append(floats(_SHAPES[letter]).requires_grad_())
        elif letter == "L":
            made.append([floats((3, 3)).requires_grad_() for _ in range(2)])
        elif letter == "S":
            half = floats((3, 3))
            made.append((half @ half.T + torch.eye(3)).requires_grad_())
        elif letter in _PLAIN:
            made.append(_PLAIN[letter])
        else:
            rows = torch.tensor([[0, 2, 1], [1, 0, 2], [2, 1, 0]])
            made.append(
                {"I": rows, "J": rows[0], "R": rows[:1], "B": rows > 0, "Z": torch.tensor([0, 1])}[letter]
            )
    return made


def _outputs(function, arguments):
    torch.manual_seed(0)
    with contextlib.suppress(Exception):
        result = function(*arguments)
        parts = list(result) if isinstance(result, tuple | list) else [result]
        if all(isinstance(each, torch.Tensor) and each.layout is torch.strided for each in parts):
            return parts
    return None


def _effect(function, letters, index, letter, outputs):
    if letter in _PLAIN:
        return "."
    if letter in "IJRBZ":
        return "k"
    has_zeros = changes = is_refused = False
    for seed in range(6):
        arguments = _arguments(letters, index, seed)
        if moved := _outputs(function, arguments):
            changes |= len(moved) != len(outputs) or not all(map(_is_same, moved, outputs))
            gradients = _gradients(moved, arguments[index])
            if gradients is None:
                is_refused = True
                continue
            if any(each.nan_to_num().any() for each in gradients):
                return "+"
            has_zeros |= bool(gradients)
    if is_refused:
        return "."
    if not changes:
        return "." if has_zeros else "!"
    return "~" if has_zeros else "-"


def _is_same(one, other):
    return one.shape == other.shape and bool(((one == other) | (one != one)).all())


def _gradients(outputs, argument):
    """Of a sum with uneven weights, since that of a softmax is constant."""
    live = [torch.view_as_real(e.resolve_conj()) if e.is_complex() else e for e in outputs if e.requires_grad]
    if not live:
        return []
    try:
        total = sum((each * (1 + torch.rand(each.shape))).sum() for each in live)
        found = torch.autograd.grad(total, argument, allow_unused=True)
    except RuntimeError as error:  # None if it only refuses this sum, as `eig` does
        return [] if "not implemented" in str(error) else None
    return [each for each in found if each is not None]
