"""Record a running PyTorch program. `hooks.py` lists the hooks."""
