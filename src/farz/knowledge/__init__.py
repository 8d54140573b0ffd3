"""What farz knows about medicine before it has seen a row."""
