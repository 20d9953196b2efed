"""Keeps a value that left its framework a tensor, all the way to the loss. A framework adds its own calls."""
