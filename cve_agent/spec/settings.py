"""The `build` section: which distribution a spec is evaluated for."""

from cve_agent.schema import Section


class BuildSettings(Section):
    pass
