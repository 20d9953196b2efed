"""What the trials of `fix` and the assertions do with PyTorch's own objects."""
