"""``python -m strictbounds``."""

from ._cli.main import program

program()
