"""The `snowflake_ids` fixture, which pytest finds by itself."""

from collections.abc import Iterator

import pytest

from .testing import FixedIDs, fixed_ids


@pytest.fixture
def snowflake_ids() -> Iterator[FixedIDs]:
    """Repeatable IDs with no store. Call `move_to(when)` on it to choose their time."""
    with fixed_ids() as ids:
        yield ids
