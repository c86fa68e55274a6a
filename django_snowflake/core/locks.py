"""A lock that raises where an ordinary one would deadlock."""

from __future__ import annotations

import threading

from ..ids.errors import SnowflakeError


def unless_held(lock: threading.RLock) -> threading.RLock:
    """For `with unless_held(lock):`. A signal handler may run in the middle of that block."""
    # Asking the lock, as threading.Condition does, leaves no flag for an exception to strand.
    if lock._is_owned():  # type: ignore[attr-defined]
        raise SnowflakeError(
            "A signal handler or a finalizer asked for an ID while its own thread was drawing "
            "one. Have it set a flag, and draw the ID after it has returned."
        )
    return lock
