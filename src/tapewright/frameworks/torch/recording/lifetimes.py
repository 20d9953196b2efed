"""Follow weights, gradients and modes from step to step."""

from tapewright.frameworks.torch.recording.recorder import Recorder


def install(recorder: Recorder) -> None:
    pass
