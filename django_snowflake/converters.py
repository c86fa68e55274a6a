"""The `<snowflake:name>` path converter, registered when the app loads."""

from .ids.parsing import parse_id

__all__ = ["SnowflakeConverter"]


class SnowflakeConverter:
    """`InvalidID` is a `ValueError`, which Django takes as no match: out of range is a 404."""

    regex = "[0-9]{1,19}"

    def to_python(self, value: str) -> int:
        return parse_id(value)

    def to_url(self, value: int | str) -> str:
        return str(parse_id(value))
