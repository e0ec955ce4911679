"""The `investigation` section."""

from cve_agent.identifiers import ServiceUrl
from cve_agent.schema import Section


class InvestigationSettings(Section):
    npm_registry: ServiceUrl | None = None
    """Where release metadata is read. Unset: the registry in the user's npm settings, if there is one."""
