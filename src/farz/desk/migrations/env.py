"""Alembic runs this file, inside the transaction that opening.py has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="farz_schema")
context.run_migrations()
