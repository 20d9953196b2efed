"""Find why a PyTorch or TensorFlow training loop does not learn."""

from tapewright.findings import Finding, Location, NotChecked, Related, Report, Site
from tapewright.tracing import trace

__all__ = ["Finding", "Location", "NotChecked", "Related", "Report", "Site", "trace"]


def load_ipython_extension(shell: object) -> None:
    """Called by `%load_ext tapewright`."""
    from tapewright import magic

    magic.load(shell)


def unload_ipython_extension(shell: object) -> None:
    from tapewright import magic

    magic.unload()
