"""How urgent a CVE is."""

from cve_agent.schema import Record


class Priority(Record):
    cve: str
    priority: float
