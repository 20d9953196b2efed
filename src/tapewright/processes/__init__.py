"""Follow a program into its child processes, and through every way in which a process can end.

Every Python child imports this package as it starts, so `child` and what it imports have to stay light.
"""
