"""Masking, normalising and splitting text."""
