"""Measures what PyTorch's functions and classes do to a gradient. See docs/library-tables.md."""
