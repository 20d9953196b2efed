"""Edits to source files, and the syntax that they need. It knows no framework, and runs nothing."""
