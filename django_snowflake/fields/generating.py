"""What the Snowflake and segment fields share: a `bigint` whose value is made at save."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from ..exceptions import InvalidID
from ..forms import validation_error
from ..ids.parsing import MAX_ID, is_integer, parse_id

if TYPE_CHECKING:
    _Base = models.BigIntegerField[Any, Any]
else:
    _Base = object

_BEYOND_BIGINT = 10**19
_KEY_MARKER = "generated_key"


class GeneratingMixin(_Base):
    """Values come from `new_value` at save. A `default` would burn one on every form, and
    would hide from Django that an instance is unsaved."""

    generates = True
    _own_defaults: dict[str, bool] = {}

    def new_value(self, instance: models.Model, using: str | None = None) -> int:
        raise NotImplementedError

    def before_save(self, instance: models.Model, raw: bool, using: str | None) -> None:
        """Fill an empty value that `pre_save` will not see: fixtures are saved raw."""
        if raw and not self.null and getattr(instance, self.attname) is None:
            setattr(instance, self.attname, self.new_value(instance, using))

    def get_pk_value_on_save(self, instance: models.Model) -> int | None:
        if not self.generates:
            return super().get_pk_value_on_save(instance)  # type: ignore[no-any-return]
        value = self.new_value(instance)
        # If bulk_create fails, a later save() must still know that this key is no row's yet.
        setattr(instance._state, _KEY_MARKER, value)
        return value

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        value = getattr(model_instance, self.attname)
        if value is None and add and self.generates:
            value = self.new_value(model_instance)
            setattr(model_instance, self.attname, value)
        return value

    def contribute_to_class(self, cls: Any, name: str, *args: Any, **kwargs: Any) -> None:
        super().contribute_to_class(cls, name, *args, **kwargs)
        if self.generates:
            # Both are private, but no public hook covers inheritance and fixtures too.
            _wrap(cls, _save_table)
            _wrap(cls, _do_insert)

    def deconstruct(self) -> tuple[str, str, Sequence[Any], dict[str, Any]]:
        name, path, args, kwargs = super().deconstruct()
        for option, default in self._own_defaults.items():
            kwargs.pop(option, None)
            if getattr(self, option) != default:
                kwargs[option] = getattr(self, option)
        if path.startswith(f"{__package__}."):
            path = f"{__package__}.{type(self).__name__}"
        return name, path, args, kwargs

    def to_python(self, value: Any) -> int | None:
        try:
            return None if value is None else parse_id(value)
        except InvalidID as error:
            raise validation_error(error) from None

    def get_prep_value(self, value: Any) -> Any:
        """Unlike `IntegerField`, never round: that would address another row. A number out of
        range is fine in a lookup, where it matches nothing."""
        if type(value) is int or value is None:
            return value
        if is_integer(value):
            return int(value)
        if isinstance(value, Decimal) and value.is_finite():  # From django-filter's NumberFilter.
            value = max(-_BEYOND_BIGINT, min(value, _BEYOND_BIGINT))
            return int(value) if value == int(value) else value
        if isinstance(value, str) and value.isascii() and value.removeprefix("-").isdigit():
            return int(value[:21])  # Any longer is out of range just the same.
        return parse_id(value)

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> Any:
        if type(value) is not int or not 0 <= value <= MAX_ID:
            if not prepared and value is not None:
                value = parse_id(self.get_prep_value(value))
            elif isinstance(value, int) and abs(value) > MAX_ID:
                # SQLite cannot bind such an integer, but every database compares with a float.
                return float(_BEYOND_BIGINT if value > 0 else -_BEYOND_BIGINT)
            elif isinstance(value, Decimal):
                return value
        return super().get_db_prep_value(value, connection, prepared)


def _wrap(model: Any, wrapper: Callable[..., Any]) -> None:
    """Put `wrapper` around the model's method of the same name, unless a base class has it."""
    name = wrapper.__name__
    if hasattr(getattr(model, name), "knows_generated_keys"):
        return
    own_method = vars(model).get(name)

    def method(self: models.Model, *args: Any, **kwargs: Any) -> Any:
        proceed = own_method.__get__(self) if own_method else getattr(super(model, self), name)
        return wrapper(self, proceed, *args, **kwargs)

    method.knows_generated_keys = True  # type: ignore[attr-defined]
    setattr(model, name, method)


def _save_table(
    instance: models.Model,
    proceed: Callable[..., Any],
    raw: bool = False,
    cls: Any = None,
    force_insert: bool = False,
    force_update: bool = False,
    using: str | None = None,
    update_fields: Any = None,
) -> Any:
    """Make `save()` INSERT a generated key. Django would try an UPDATE first, which costs a
    query and, were the key ever to collide, would silently overwrite another row."""
    new_keys = []
    for field in cls._meta.local_concrete_fields:
        if isinstance(field, GeneratingMixin) and field.generates:
            if field in cls._meta.pk_fields and _needs_insert(instance, field):
                if force_update or update_fields:
                    raise ValueError("Cannot force an update in save() with no primary key.")
                new_keys.append(field)
                if getattr(instance, field.attname) is None:
                    setattr(instance, field.attname, field.new_value(instance, using))
            else:
                field.before_save(instance, raw, using)
    try:
        return proceed(raw, cls, force_insert or bool(new_keys), force_update, using, update_fields)
    except BaseException:
        # Otherwise a retry would take the key for an existing row's, and update that row.
        for field in new_keys:
            setattr(instance, field.attname, None)
        raise


def _do_insert(
    instance: models.Model,
    proceed: Callable[..., Any],
    manager: Any,
    using: str,
    fields: Any,
    returning_fields: Any,
    raw: bool,
) -> Any:
    """Do not ask the database for a key that we gave it: that costs more than making one."""
    match returning_fields:
        case [GeneratingMixin(primary_key=True, attname=name)]:
            if type(getattr(instance, name)) is int:
                returning_fields = []
    return proceed(manager, using, fields, returning_fields, raw)


def _needs_insert(instance: models.Model, key: GeneratingMixin) -> bool:
    value = getattr(instance, key.attname)
    state = instance._state
    return value is None or (state.adding and value == getattr(state, _KEY_MARKER, None))
