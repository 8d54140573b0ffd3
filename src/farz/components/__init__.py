"""Representations and heads."""
