"""A folder with one file per record, for the processes of one host."""

import os
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from django.core.files import locks

from ..exceptions import ConfigurationError, StoreUnavailable
from .base import Store

_LOCK_POLL = 0.001
_LOCK_TRIES = 10


class FileStore(Store):
    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(url, timeout)
        parts = urlsplit(url)
        self._folder = Path(url2pathname(parts.path))
        if parts.netloc or parts.query or parts.fragment or not self._folder.is_absolute():
            raise ConfigurationError(
                "A file store needs an absolute folder, as in file:///var/lib/snowflake "
                "(three slashes). Path.as_uri() makes such a URL."
            )

    def read(self, key: str) -> str | None:
        try:
            return (self._folder / f"{key}.json").read_text("ascii", errors="replace")
        except FileNotFoundError:
            return None

    def scan(self, prefix: str) -> dict[str, str]:
        try:
            names = os.listdir(self._folder)
        except FileNotFoundError:
            return {}
        keys = (name.removesuffix(".json") for name in names if name.endswith(".json"))
        texts = {key: self.read(key) for key in keys if key.startswith(prefix)}
        return {key: text for key, text in texts.items() if text is not None}

    def swap(self, key: str, old: str | None, new: str) -> bool:
        if not self._folder.is_dir():
            self._folder.mkdir(parents=True, exist_ok=True)
            _sync_folder(self._folder.parent)
        # One lock per record: a process paused in here blocks only that record.
        lock = os.open(self._folder / f"{key}.lock", os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            if not _acquire(lock):
                return False
            try:
                if self.read(key) != old:
                    return False
                self._write(key, new)
                return True
            finally:
                # Closing is not enough: a child forked meanwhile shares the descriptor.
                locks.unlock(lock)
        finally:
            os.close(lock)

    def _write(self, key: str, text: str) -> None:
        draft = self._folder / f"{key}.draft"
        draft.unlink(missing_ok=True)
        # Unbuffered, so that a child forked meanwhile has nothing to flush into the file.
        with draft.open("wb", buffering=0) as file:
            if file.write(text.encode("ascii")) != len(text):
                raise StoreUnavailable("The disk is full.")
            os.fsync(file.fileno())
        draft.replace(self._folder / f"{key}.json")
        _sync_folder(self._folder)


def _acquire(lock: int) -> bool:
    for _ in range(_LOCK_TRIES):
        if locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB):
            return True
        time.sleep(_LOCK_POLL)
    return False


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
