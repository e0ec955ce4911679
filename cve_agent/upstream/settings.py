"""The `discovery` section: how fixes are found for tickets that name none."""

from cve_agent.schema import Section


class DiscoverySettings(Section):
    pass
