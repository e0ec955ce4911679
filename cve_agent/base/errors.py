"""The foreseeable failures. Their messages name the cause and never hold a secret."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

_CANNOT_STORE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class AgentError(Exception):
    """Shown to the user as one message, without a traceback."""

    known: object = None
    """What had been collected of a ticket when this ended its work."""


class InputError(AgentError):
    """Bad usage or configuration; the command exits with 2."""


class Unsupported(AgentError):
    """The evidence is there but cannot be judged safely, so a person decides."""


class CollectionError(AgentError):
    """An outside service or file did not deliver. The ticket fails and stays eligible."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.status = status
        self.step: str | None = None

    @property
    def report(self) -> str:
        return f"{self.step or 'collect'} failed: {self}"[:1000]


class TooLarge(CollectionError):
    """A body is past its size limit."""


class Outdated(AgentError):
    """The evidence changed while it was in use, so the work starts again."""


def describe(error: OSError) -> str:
    """A failure of this machine, such as a full disk, as one line."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


@contextmanager
def storing(what: str) -> Iterator[None]:
    """A full or read-only disk fails the ticket at hand, with a message that names the place."""
    try:
        yield
    except OSError as error:
        if error.errno not in _CANNOT_STORE:
            raise
        raise CollectionError(f"{what} cannot be stored: {describe(error)}") from None
