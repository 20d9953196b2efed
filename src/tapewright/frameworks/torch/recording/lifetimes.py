"""Follow weights, gradients and modes from step to step."""

from tapewright.frameworks.torch.recording.dropped import DroppedGradients
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.stale import StaleGradients


def install(recorder: Recorder) -> None:
    recorder.dispatcher.witnesses += [StaleGradients(recorder), DroppedGradients(recorder)]
