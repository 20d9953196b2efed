"""Runs of the user's script, patched or not, in processes of their own."""

from tapewright.fix.trials.client import Trials
from tapewright.fix.trials.request import Script

__all__ = ["Script", "Trials"]
