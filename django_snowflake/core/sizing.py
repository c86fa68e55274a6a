"""How much to ask a store for: little at first, and more while there is demand."""

from .grants import HORIZON_MS
from .options import Options

_FIRST_LEASE_MS = 1000
_LARGEST_BLOCK_MS = 16


class Sizing:
    """Sizes are counts of positions."""

    def __init__(self, options: Options) -> None:
        self._layout = layout = options.layout
        self._window_ms = options.window * 1000
        self._lease_ms = min(_FIRST_LEASE_MS, self._window_ms) / 2
        self.low_water = 0  # What is left of a lease when it is renewed.
        self._smallest_block = self.block = max(1, layout.per_tick // 4)
        self._largest_block = layout.per_tick * _LARGEST_BLOCK_MS // layout.tick_ms

    @property
    def lease(self) -> int:
        return self._positions_in(self._lease_ms)

    def grow_lease(self) -> None:
        self._lease_ms = min(2 * self._lease_ms, self._window_ms)
        # Redis grants nothing past its horizon.
        self.low_water = self._positions_in(min(self._lease_ms, HORIZON_MS)) // 2

    def fit_block(self, in_demand: bool) -> None:
        size = min(self.block * 2, self._largest_block) if in_demand else self.block // 2
        self.block = max(size, self._smallest_block)

    def _positions_in(self, ms: float) -> int:
        return max(2, int(ms // self._layout.tick_ms)) * self._layout.per_tick
