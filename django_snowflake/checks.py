"""System checks. Each has an entry in docs/reference.md, and none touches a store."""

import time
from collections.abc import Sequence
from importlib import metadata
from typing import Any

from django.apps import AppConfig, apps
from django.core.checks import CheckMessage, Error, Warning
from django.db.migrations.exceptions import BadMigrationError, NodeNotFoundError
from django.db.migrations.loader import MigrationLoader

from .conf import config
from .core.layout import Layout, from_unix_ms
from .exceptions import ConfigurationError
from .fields import SnowflakeAutoField
from .stores.locating import locate

_WARN_YEARS = 2
_ADOPT = "Set a longer LAYOUT, then run `manage.py snowflake_worker adopt-layout`."


def check_settings(**kwargs: Any) -> list[CheckMessage]:
    try:
        settings = config()
        locate(settings.store)
    except ConfigurationError as error:
        hint = "Correct it as the message says. docs/reference.md lists every setting."
        return [Error(str(error), hint=hint, id="django_snowflake.E001")]
    return _check_layout(settings.options.layout)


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


def check_migrations(
    app_configs: Sequence[AppConfig] | None = None, **kwargs: Any
) -> list[CheckMessage]:
    """Find models that a default made Snowflake-keyed while their migrations say otherwise."""
    reached = [
        model._meta
        for app in app_configs or apps.get_app_configs()
        for model in app.get_models()
        if isinstance(model._meta.pk, SnowflakeAutoField)
        and model._meta.pk.auto_created
        and not model._meta.proxy
    ]
    if not reached:
        return []
    try:
        migrated = MigrationLoader(None, ignore_no_migrations=True).project_state().models
    except (BadMigrationError, NodeNotFoundError):
        return []  # The migration commands report these better.
    return [
        Warning(
            f"{options.label} gets Snowflake keys from a default, but its migrations declare "
            "another key, whose column they may overflow.",
            hint="If the app is yours, run makemigrations. If not, set DEFAULT_AUTO_FIELD back, "
            "and set default_auto_field on your own apps' AppConfig instead.",
            obj=options.model,
            id="django_snowflake.W003",
        )
        for options in reached
        if (state := migrated.get((options.app_label, str(options.model_name))))
        and not isinstance(state.fields.get(options.pk.name), SnowflakeAutoField)
    ]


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
