"""Alembic's scripts. Each revision is named by the four digits that start its file's name."""
