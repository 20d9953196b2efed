"""Remedies for programs whose gradients flow. Most change the training on purpose, and declare how."""
