"""Loops that numba compiles. They allocate nothing, and also run, slowly, as plain Python."""
