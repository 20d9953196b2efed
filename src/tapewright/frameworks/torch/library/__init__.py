"""What the functions and classes of PyTorch do to a gradient, for the interpreter.

Importing a module here enters its handlers in the interpreter's registry.
"""

from importlib import import_module
from pathlib import Path

from tapewright.frameworks.torch import calls
from tapewright.frameworks.torch.library.idiom import IDIOM
from tapewright.frameworks.torch.library.trainers import may_define_one, trial_of

for _file in sorted(Path(__file__).parent.glob("[a-z]*.py")):
    import_module(f"{__name__}.{_file.stem}")

TRAINING_CALLS: tuple[str, ...] = (*calls.NAMES, "fit")

__all__ = ["IDIOM", "TRAINING_CALLS", "may_define_one", "trial_of"]
