"""A time limit on a whole request. The timeout of `requests` starts afresh with every byte."""

import socket
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from http.cookiejar import DefaultCookiePolicy
from typing import Any, Self

import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection

# A host's first address may be dead, so connecting to it must leave time for the next.
_CONNECT_SHARE = 1 / 3
_current: ContextVar["Deadline"] = ContextVar("deadline")


class Deadline:
    """When time is up, it cuts the connections that this thread's Sessions used within the block.

    A cut can look like the end of a reply, so the block then raises requests.Timeout whatever it made of it.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._sockets: list[socket.socket] = []
        self._expired = False
        self._lock = threading.Lock()
        self._finished = threading.Event()

    def __enter__(self) -> Self:
        self._end = time.monotonic() + self.seconds
        threading.Thread(target=self._cut_when_due, daemon=True).start()
        self._token = _current.set(self)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        _current.reset(self._token)
        self._finished.set()
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()
        if self._expired and isinstance(error, Exception | None):
            raise requests.Timeout from None

    def extend(self, seconds: float) -> None:
        """At most the first allowance is ever left, so a quick start does not pay for a long stall."""
        self._end = min(self._end + seconds, time.monotonic() + self.seconds)

    def watch(self, connection: socket.socket) -> None:
        with self._lock:
            if self._expired:
                raise TimeoutError
            # A copy, since TLS takes the original over.
            self._sockets.append(socket.socket(fileno=socket.dup(connection.fileno())))

    def _cut_when_due(self) -> None:
        while (left := self._end - time.monotonic()) > 0:
            if self._finished.wait(left):
                return
        with self._lock:
            self._expired = True
            for connection in self._sockets:
                with suppress(OSError):  # The other side has hung up already.
                    connection.shutdown(socket.SHUT_RDWR)


class Session(requests.Session):
    """Sends only within a Deadline. It follows no redirect, and adds no ~/.netrc login or cookie."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = lambda request: request
        self.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        for scheme in ("http://", "https://"):
            self.mount(scheme, _Adapter())

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even with allow_redirects off, requests would read a redirect's whole body, of any size."""


class _Adapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *arguments: Any, **keywords: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **keywords)
        pool.ConnectionCls = _watched(type(pool).ConnectionCls)
        return pool


class _Watched(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        deadline = _current.get()
        self.timeout = deadline.seconds * _CONNECT_SHARE
        connection = super()._new_conn()
        self.timeout = deadline.seconds
        connection.settimeout(self.timeout)
        try:
            deadline.watch(connection)
        except OSError:
            connection.close()
            raise
        return connection

    def request(self, *arguments: Any, **keywords: Any) -> None:
        if self.sock:  # Kept alive from an earlier request.
            _current.get().watch(self.sock)
        super().request(*arguments, **keywords)


@cache
def _watched(kind: type[HTTPConnection]) -> type[HTTPConnection]:
    return type(kind.__name__, (_Watched, kind), {})
