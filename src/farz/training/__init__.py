"""Training, which train.py takes through its steps, and changing a model afterwards."""
