"""The libraries that only the `triage` extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from cve_agent.base.errors import InputError


class MissingExtra(InputError):
    pass


@contextmanager
def needs_extra(feature: str) -> Iterator[None]:
    """Put around the imports of an optional library."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"{feature} needs the triage extra ({error.name} is missing): pip install '.[triage]'"
        ) from None
