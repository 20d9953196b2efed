"""The hooks that record TensorFlow and Keras. Importing any module here imports TensorFlow."""
