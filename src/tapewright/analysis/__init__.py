"""A gradient call in, its faults and its verdict out. It knows no framework, and no producer of graphs."""

from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.search import find_faults
from tapewright.analysis.terms import Terms
from tapewright.analysis.verdicts import first_doubt

__all__ = ["Cause", "Fault", "Flow", "Terms", "find_faults", "first_doubt"]
