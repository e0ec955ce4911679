"""The `source` section: limits on archives and their cache."""

from pydantic import Field

from cve_agent.base.schema import Section


class SourceSettings(Section):
    max_unpacked_mib: int = Field(default=8192, gt=0)
    """The most that one archive may expand to."""
    max_members: int = Field(default=500_000, gt=0)
    """The most files, directories and links that a prepared source may hold."""
    cache_mib: int = Field(default=4096, ge=0)
    """The size of the cache of downloaded archives; the least recently used go first. 0 keeps none."""
