"""The error audit: findings, and the reports that show them."""
