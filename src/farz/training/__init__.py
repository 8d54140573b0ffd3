"""Fitting recipes, fine-tuning and comparing. Prediction never imports this package."""
