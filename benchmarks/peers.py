"""A new generator of each kind, as a function that returns one ID.

Each gets an explicit machine ID, since some would look one up on the network.
"""

from collections.abc import Callable
from typing import Any

from snowflake import SnowflakeGenerator
from sonyflake_turbo import SonyFlake
from tsidpy import TSIDGenerator
from uuid_utils import uuid7

from django_snowflake import next_id

OURS = "django-snowflake-ids"


def sonyflake() -> SonyFlake:
    # One machine ID yields 25,600 IDs a second, so it gets enough of them not to sleep.
    return SonyFlake(*range(256))


GENERATORS: dict[str, Callable[[], Callable[[], Any]]] = {
    OURS: lambda: next_id,
    "snowflake-id": lambda: SnowflakeGenerator(1).__next__,
    "tsidpy": lambda: TSIDGenerator(node=1, node_bits=10).create,
    "sonyflake-turbo": lambda: sonyflake().__next__,
    "uuid_utils.uuid7": lambda: uuid7,
}
