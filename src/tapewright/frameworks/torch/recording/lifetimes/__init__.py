"""Follow weights, gradients and modes from step to step."""
