"""A conversation in terms that fit every provider."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from cve_agent.result import ModelUsage

Json = dict[str, Any]
Finish = Literal["complete", "cut_off", "blocked", "malformed"]


@dataclass(frozen=True)
class ToolDeclaration:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class ToolCall:
    id: str | None
    name: str
    arguments: Json | None
    """None when the model sent something other than a JSON object."""


@dataclass(frozen=True)
class Reply:
    finish: Finish
    reason: str
    """The provider's own word for how the reply ended."""
    usage: ModelUsage
    text: str = field(default="", repr=False)
    calls: Sequence[ToolCall] = ()
    native: Any = field(default=None, repr=False)
    """The provider's form of this turn. It goes back unchanged, since it carries thought signatures."""


@dataclass(frozen=True)
class Exchange:
    """A reply that called tools, and one result for each call, in order."""

    reply: Reply
    results: Sequence[Json] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Request:
    """Give `tools` or `schema`: older models refuse both in one request."""

    system: str
    prompt: str
    history: Sequence[Exchange] = ()
    tools: Sequence[ToolDeclaration] = ()
    schema: Json | None = None


class Provider(Protocol):
    def send(self, request: Request) -> Reply:
        """One billed request, never repeated. The reply's usage holds token counts only.

        Raises CollectionError when the service does not deliver.
        """
        ...
