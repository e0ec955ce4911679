"""The `investigation` section."""

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class InvestigationSettings(Section):
    npm_registry: ServiceUrl | None = None
    """Where release metadata is read. Unset: the registry in the user's npm settings, if there is one."""
