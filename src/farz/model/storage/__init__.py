"""The model folder: its files, its format, and the migration of older formats."""
