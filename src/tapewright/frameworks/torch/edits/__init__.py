"""The edits that `fix` tries on a PyTorch program."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tapewright.editing.fault import Fault
from tapewright.editing.files import Proposal
from tapewright.editing.vocabulary import Vocabulary

REMEDIES: Mapping[str, Sequence[Callable[[Fault], Iterator[Proposal]]]] = {}
VOCABULARY = Vocabulary(frozenset({"torch"}), frozenset(), frozenset(), {}, (), (), r"\btensor\(")
