"""Scores and intervals, over arrays alone."""

from farz.metrics import scores

__all__ = ["scores"]
