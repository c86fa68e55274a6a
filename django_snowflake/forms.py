"""A form field for IDs."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from .exceptions import InvalidID, RoundedID
from .ids.parsing import MAX_ID, parse_id, parse_pasted_id

__all__ = ["SnowflakeFormField"]

_INVALID = _("Enter an ID: a whole number from 0 to %(max)s.")
_ROUNDED = _(
    "Digits of this ID were lost in a spreadsheet or a floating-point number. "
    "Copy or send the ID as text."
)


def validation_error(error: InvalidID) -> ValidationError:
    if isinstance(error, RoundedID):
        return ValidationError(_ROUNDED, code="rounded")
    return ValidationError(_INVALID, code="invalid", params={"max": MAX_ID})


class SnowflakeFormField(forms.Field):
    """A text box, since a browser's number box holds a float and would round the ID."""

    def to_python(self, value: Any) -> int | None:
        if value is None or (isinstance(value, str) and not value.strip()):
            return None
        try:
            return parse_pasted_id(value) if isinstance(value, str) else parse_id(value)
        except InvalidID as error:
            raise validation_error(error) from None

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {**super().widget_attrs(widget), "inputmode": "numeric"}
