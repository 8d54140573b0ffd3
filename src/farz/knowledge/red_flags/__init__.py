"""The red flags: what in a patient's words may be an emergency."""
