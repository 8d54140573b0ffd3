"""The built-in representations. Each turns texts into vectors, once, for all its heads."""
