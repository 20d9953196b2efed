"""Run a notebook in IPython. Only a notebook imports this package, since IPython is optional."""
