"""The `backport` section."""

from cve_agent.base.schema import Section


class BackportSettings(Section):
    adapt: bool = True
    """Adapt a fix that does not apply as it is. If false, only a shared directory prefix is stripped."""
