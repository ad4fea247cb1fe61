"""Run by Alembic when a registry opens, inside the registry's own transaction and lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
