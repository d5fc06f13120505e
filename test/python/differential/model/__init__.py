"""Runs a kernel's source as plain Python over NumPy scalars. It imports nothing of Tilefold."""
