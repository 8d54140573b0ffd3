"""The API's routes, by who uses them."""
