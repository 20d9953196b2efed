- id: tapewright-check
  name: tapewright check
  description: Find what keeps a TensorFlow program from learning, without running the code.
  entry: tapewright check --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
