"""The log format, which names the ticket and package that a line is about."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_scope: ContextVar[tuple[str, str]] = ContextVar("log_scope", default=("-", "-"))


@contextmanager
def log_scope(ticket: str | None, package: str | None = None) -> Iterator[None]:
    token = _scope.set((ticket or "-", package or "-"))
    try:
        yield
    finally:
        _scope.reset(token)


def name_package(package: str | None) -> None:
    """Add the package to the current scope, once it is known."""
    _scope.set((_scope.get()[0], package or "-"))


def printable(text: str) -> str:
    """One line with no control characters, so that outside text cannot forge a line or steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


class ScopedFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ticket, package = _scope.get()
        when = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        line = f"{when} - {record.levelname} ({ticket} {package}): {printable(record.getMessage())}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line
