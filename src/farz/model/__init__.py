"""A trained model: blend, decision, explanation and the model folder."""
