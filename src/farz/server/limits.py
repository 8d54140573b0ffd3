"""The service's limits. docs/reference/http.md states them."""

BODY_BYTES = 2 * 2**20
BATCH_TEXTS = 256
UPLOAD_BYTES = 20 * 2**20
UPLOAD_ROWS = 50_000
UNPACKED_BYTES = 200 * 2**20
WORKBOOK_CELLS = 5_000_000
REQUESTS_IN_FLIGHT = 128
WAITING_CHARACTERS = 8_000_000
SLOW_REQUESTS = 8
"""Explanations and uploads that may be under way or waiting at once."""
ASKING_REQUESTS = 32
"""Requests that may wait for a language model at once. Any more keep farz's own result."""
HEADER_SECONDS = 10
BODY_SECONDS = 60
