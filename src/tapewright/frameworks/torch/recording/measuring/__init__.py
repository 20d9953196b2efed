"""Read the numbers of a step, and hand each gradient call to the diagnosis with them."""
