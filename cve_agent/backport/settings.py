"""The `backport` section."""

from cve_agent.schema import Section


class BackportSettings(Section):
    pass
