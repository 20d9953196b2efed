"""Follow weights, gradients and modes from step to step."""

from tapewright.frameworks.torch.recording.dropped import DroppedGradients
from tapewright.frameworks.torch.recording.fates import Fates
from tapewright.frameworks.torch.recording.hidden import Hidden
from tapewright.frameworks.torch.recording.modes import Modes
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.stale import StaleGradients
from tapewright.frameworks.torch.recording.unsent import Unsent


def install(recorder: Recorder) -> None:
    for witness in (StaleGradients, DroppedGradients, Unsent, Hidden, Fates, Modes):
        recorder.dispatcher.witnesses.append(witness(recorder))
