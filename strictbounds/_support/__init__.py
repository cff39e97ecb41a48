"""Plumbing that knows no statistics: errors, tables, archives, atomic writes, chunks and checkpoints."""
