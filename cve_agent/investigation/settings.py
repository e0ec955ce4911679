"""The `investigation` section."""

from cve_agent.schema import Section


class InvestigationSettings(Section):
    pass
