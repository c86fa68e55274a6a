"""What the search box and the decode box say of text that they cannot take."""

from django.utils.translation import gettext as _

from ..exceptions import InvalidID
from ..fields.finding import AmbiguousID
from ..forms import validation_error


def explain(error: InvalidID) -> str:
    if isinstance(error, AmbiguousID):
        return _("This text holds more than one ID. Paste only the one that you mean.")
    return validation_error(error).messages[0]
