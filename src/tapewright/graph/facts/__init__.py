"""What a gradient call may know of the program around it, beyond its graph. No framework is named here."""
