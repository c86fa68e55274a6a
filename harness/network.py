"""Hosts and links on the loopback interface that fail without saying so."""

from __future__ import annotations

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from .servers import HOST


@contextmanager
def dead_port(how: str) -> Iterator[int]:
    """A port that is "refusing", "silent" once it has accepted, or "unreachable"."""
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket())
        listener.bind((HOST, 0))
        if how != "refusing":
            listener.listen(0 if how == "unreachable" else 100)
        if how == "unreachable":  # With its queue full, Linux ignores further attempts.
            stack.enter_context(socket.create_connection(listener.getsockname()))
        yield listener.getsockname()[1]


class Link:
    """Relays `port` to a server. Once cut, it loses every byte and closes nothing."""

    def __init__(self, target_port: int) -> None:
        self._target = (HOST, target_port)
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self._cut, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._relay)

    def __enter__(self) -> Link:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        self._thread.join()

    def cut(self) -> None:
        self._cut.set()

    def _relay(self) -> None:
        peers: dict[socket.socket, socket.socket] = {}
        with ExitStack() as stack:
            stack.enter_context(self._listener)
            while not self._closed.is_set():
                for ready in select.select([self._listener, *peers], [], [], 0.05)[0]:
                    if ready is self._listener:
                        near = stack.enter_context(ready.accept()[0])
                        far = stack.enter_context(socket.create_connection(self._target))
                        peers |= {near: far, far: near}
                    elif not self._pass_on(ready, peers[ready]):
                        del peers[ready]

    def _pass_on(self, source: socket.socket, sink: socket.socket) -> bool:
        with suppress(OSError):
            data = source.recv(65536)
            if not self._cut.is_set():
                sink.sendall(data) if data else sink.shutdown(socket.SHUT_WR)
            return bool(data)
        return False
