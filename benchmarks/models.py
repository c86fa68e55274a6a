"""One narrow table for each kind of key: the narrower, the more the key's cost shows."""

import itertools
import uuid

from django.db import models
from uuid_utils.compat import uuid7

from django_snowflake.fields import SnowflakeAutoField


class Row(models.Model):
    quantity = models.IntegerField(default=1)

    class Meta:
        abstract = True


class Snowflake(Row):
    id = SnowflakeAutoField(primary_key=True)


class BigAuto(Row):
    id = models.BigAutoField(primary_key=True)


class Preset(Row):
    """What a generated `bigint` key would cost if making it were free."""

    id = models.BigAutoField(primary_key=True, default=itertools.count(2**61).__next__)


class UUIDv4(Row):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)


class UUIDv7(Row):
    id = models.UUIDField(primary_key=True, default=uuid7)
