"""Scores and intervals, over arrays alone."""
