"""Which files are checked and which findings are shown: options, pyproject.toml and comments."""
