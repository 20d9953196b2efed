"""All that is known of PyTorch. Only `recording`, `trials` and `probing` import it."""
