"""The `triage` section: the knowledge base."""

from cve_agent.schema import Section


class TriageSettings(Section):
    pass
