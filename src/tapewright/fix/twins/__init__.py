"""Runs two versions of a script with their weights on one made-up path, and finds where they part."""
