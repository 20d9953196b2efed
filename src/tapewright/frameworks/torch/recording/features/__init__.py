"""The parts of PyTorch, and of libraries on top of it, that the mode alone would miss or disturb."""
