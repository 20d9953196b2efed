"""An abstract interpreter for Python. It follows a program without running it, and builds its graph.

It knows the language, its standard library and NumPy. Frameworks plug in through `symbols`.
"""
