"""The `forges` section: which hosts patches may come from."""

from cve_agent.schema import Section


class ForgeSettings(Section):
    pass
