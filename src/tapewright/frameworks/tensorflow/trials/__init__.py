"""What the trials of `fix` and the assertions do with TensorFlow's own objects."""
