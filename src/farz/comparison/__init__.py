"""Running recipes side by side on the same rows."""
