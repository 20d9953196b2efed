"""What any recorder needs: the record of values, sessions, and the graph behind each gradient."""

from tapewright.record.session import Session
from tapewright.record.steps import Observer, StopProgram

__all__ = ["Observer", "Session", "StopProgram"]
