"""The built-in heads. Each scores vectors against the full list of classes."""
