"""`with tapewright.trace() as report:`"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tapewright.findings import Report


@contextmanager
def trace() -> Iterator[Report]:
    """Diagnose every gradient that is taken inside the block, in any thread.

    The report is complete when the block ends, also through an exception. Traces may nest, and the outermost
    one leaves the framework as it found it.
    """
    # Imported here, so that commands which record nothing do not pay for it.
    from tapewright.frameworks import FRAMEWORKS
    from tapewright.record import Session
    from tapewright.settings.silencing import Silencer

    with Session(FRAMEWORKS, silences=Silencer().silences) as session:
        yield session.report
