"""Finding IDs in what people have: lists, CSV exports, and the output of SQL shells."""

from .cells import Cell, read_arguments, read_cells
from .rounding import screen_for_rounding

__all__ = ["Cell", "read_arguments", "read_cells", "screen_for_rounding"]
