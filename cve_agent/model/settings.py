"""The `model` section."""

from cve_agent.schema import Section


class ModelSettings(Section):
    pass
