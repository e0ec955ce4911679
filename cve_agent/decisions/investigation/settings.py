"""The `investigation` section."""

from typing import Literal

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class InvestigationSettings(Section):
    accept: Literal["proven", "cited"] = "proven"
    """`cited` approves the model's proposals in advance, so that each is posted as the recommendation."""
    npm_registry: ServiceUrl | None = None
    """Where release metadata is read. Unset: the registry in the user's npm settings, if there is one."""
