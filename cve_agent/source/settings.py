"""The `source` section: limits on archives and their cache."""

from cve_agent.schema import Section


class SourceSettings(Section):
    pass
