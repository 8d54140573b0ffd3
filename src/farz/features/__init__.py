"""Representations: they turn texts into vectors, once, for all their heads."""
