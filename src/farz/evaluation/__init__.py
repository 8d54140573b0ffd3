"""Scoring a model on labelled examples."""
