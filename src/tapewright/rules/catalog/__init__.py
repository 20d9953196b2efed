"""Each file here defines one `RULE`, and is found by being here."""
