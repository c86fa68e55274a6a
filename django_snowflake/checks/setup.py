"""Checks of the settings and the installation."""

import time
from importlib import metadata
from typing import Any

from django.core.checks import CheckMessage, Error, Warning

from ..conf import config
from ..exceptions import ConfigurationError
from ..ids.layout import Layout, from_unix_ms
from ..stores.locating import Location, locate

_WARN_YEARS = 2
_ADOPT = "Set a longer LAYOUT, then run `manage.py snowflake_worker adopt-layout`."


def check_settings(**kwargs: Any) -> list[CheckMessage]:
    try:
        settings = config()
        store = locate(settings.store)
        fallback = locate(settings.fallback_store) if settings.fallback_store else None
    except ConfigurationError as error:
        hint = "Correct it as the message says. docs/reference.md lists every setting."
        return [Error(str(error), hint=hint, id="django_snowflake.E001")]
    return _check_layout(settings.options.layout) + _check_fallback(store, fallback)


def _check_fallback(store: Location, fallback: Location | None) -> list[CheckMessage]:
    if fallback is None or not store.is_same_store(fallback):
        return []
    text = f"FALLBACK names the main store, {store}, so it cannot grant when that is down."
    hint = 'Give it another store, such as "file:///var/lib/snowflake", or remove it.'
    return [Warning(text, hint=hint, id="django_snowflake.W010")]


def _check_layout(layout: Layout) -> list[CheckMessage]:
    now_ms = time.time() * 1000
    years_left, end = layout.years_left(now_ms), from_unix_ms(layout.start_of(layout.end_tick))
    messages: list[CheckMessage] = []
    if layout.epoch > now_ms:
        text = f"The layout's epoch, {from_unix_ms(layout.epoch):%Y-%m-%d}, is in the future."
        hint = "Give a past time, in Unix milliseconds, and check this host's clock."
        messages.append(Error(text, hint=hint, id="django_snowflake.E002"))
    if years_left <= 0:
        text = f"The layout ran out on {end:%Y-%m-%d}."
        messages.append(Error(text, hint=_ADOPT, id="django_snowflake.E003"))
    elif years_left < _WARN_YEARS:
        text = f"The layout runs out on {end:%Y-%m-%d}."
        messages.append(Warning(text, hint=_ADOPT, id="django_snowflake.W001"))
    if not layout.sorts_by_time:
        text = "IDs of this layout do not sort by time, so time lookups cannot use an index."
        messages.append(Warning(text, hint="Put the time part first.", id="django_snowflake.W002"))
    return messages


def check_name_clash(**kwargs: Any) -> list[CheckMessage]:
    try:
        metadata.distribution("django-snowflake")
    except metadata.PackageNotFoundError:
        return []
    return [
        Error(
            "django-snowflake, the backend for the Snowflake data warehouse, is installed too. "
            "Both use the import name django_snowflake and overwrite each other's files.",
            hint="Uninstall both, then install only one of them in this environment.",
            id="django_snowflake.E004",
        )
    ]
