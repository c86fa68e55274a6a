"""Layouts, grants and the generator. Nothing here imports Django or does I/O."""
