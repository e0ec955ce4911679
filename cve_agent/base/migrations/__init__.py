"""Alembic's environment for our databases, each of which keeps its own revisions."""
