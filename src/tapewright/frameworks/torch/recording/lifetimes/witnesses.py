"""The witnesses of this folder, in the order in which they hear of a step."""

from tapewright.frameworks.torch.recording.lifetimes.dropped import DroppedGradients
from tapewright.frameworks.torch.recording.lifetimes.fates import Fates
from tapewright.frameworks.torch.recording.lifetimes.hidden import Hidden
from tapewright.frameworks.torch.recording.lifetimes.modes import Modes
from tapewright.frameworks.torch.recording.lifetimes.stale import StaleGradients
from tapewright.frameworks.torch.recording.lifetimes.unsent import Unsent
from tapewright.frameworks.torch.recording.recorder import Recorder


def install(recorder: Recorder) -> None:
    for witness in (StaleGradients, DroppedGradients, Unsent, Hidden, Fates, Modes):
        recorder.dispatcher.witnesses.append(witness(recorder))
