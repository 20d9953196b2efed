"""Measure the tables that `check` reads. See docs/library-tables.md."""
