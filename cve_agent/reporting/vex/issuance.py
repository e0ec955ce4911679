"""Who issues a VEX document, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

from cve_agent.base.files import digest_of
from cve_agent.base.scratch import APPLICATION
from cve_agent.reporting.vex.statements import Statement


@dataclass(frozen=True)
class Issuance:
    author: str
    namespace: str
    """A URL that the author controls, without a trailing slash."""
    purl_namespace: str
    issued: datetime

    @property
    def timestamp(self) -> str:
        return self.issued.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")

    def document_id(self, statements: Sequence[Statement]) -> str:
        """Each document is a first version, so any difference must give another id."""
        return f"vex-{digest_of(self.author, self.purl_namespace, self.timestamp, statements)}"


def generator() -> dict[str, str]:
    return {"name": APPLICATION, "version": version(APPLICATION)}
