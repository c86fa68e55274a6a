"""Checks of models against their migrations."""

from collections.abc import Sequence
from typing import Any

from django.apps import AppConfig, apps
from django.core.checks import CheckMessage, Warning
from django.db.migrations.exceptions import BadMigrationError, NodeNotFoundError
from django.db.migrations.loader import MigrationLoader

from ..fields import SnowflakeAutoField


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
