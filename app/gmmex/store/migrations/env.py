"""Alembic runs this on the connection, and inside the transaction, that the project hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
