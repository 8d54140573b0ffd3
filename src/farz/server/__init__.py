"""The HTTP API, the review queue and the page."""
