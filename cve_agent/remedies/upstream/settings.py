"""The `discovery` section: how fixes are found for tickets that name none."""

from typing import Literal, get_args

from pydantic import Field

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section

SourceName = Literal["cve", "osv", "nvd", "fedora", "history"]


class DiscoverySettings(Section):
    sources: tuple[SourceName, ...] = get_args(SourceName)
    """Where to look; an empty list turns discovery off."""
    fedora_url: ServiceUrl = "https://src.fedoraproject.org"
    """Fedora's dist-git."""
    history_depth: int = Field(default=20_000, ge=1)
    """Commits fetched along each branch, here and by the model's probe."""
    history_seconds: float = Field(default=300, gt=0)
    """Time allowed for one git command."""
    history_mib: float = Field(default=1024, gt=0)
    """Disk allowed for one repository."""
    cache_mib: float = Field(default=4096, ge=0)
    """Disk for the histories that are kept; the least recently used go first."""
    cache_minutes: float = Field(default=30, ge=0)
    """How long a kept history is used before it is brought up to date."""
