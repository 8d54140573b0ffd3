"""The routing desk's store: its users, its queue, the decisions and their record. It knows nothing of HTTP."""
