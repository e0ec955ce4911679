"""What a check is."""

from collections.abc import Callable
from dataclasses import dataclass

from cve_agent.base.errors import AgentError


class Missing(AgentError):
    """Something optional is not set up or could not be tried, and the message says what is lost."""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], str]
    """Returns what it found, or raises an error that names the fault."""
    remedy: str
    is_optional: bool = False
    """Its failure is only a warning, as for a public service that the user did not choose."""
