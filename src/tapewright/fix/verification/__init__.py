"""Whether a patch whose trial shows no finding is also right."""

from tapewright.fix.verification.verdict import Judge, Trial, Verdict, train_alike

__all__ = ["Judge", "Trial", "Verdict", "train_alike"]
