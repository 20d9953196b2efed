"""Whether a patch whose trial shows no finding is also right."""

from tapewright.fix.verification.trial import Trial, train_alike
from tapewright.fix.verification.verdict import Judge, Verdict

__all__ = ["Judge", "Trial", "Verdict", "train_alike"]
