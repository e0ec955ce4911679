"""How urgent a CVE is. The formula is fixed, and no model has a say in it."""

from collections.abc import Mapping, Sequence
from datetime import date

from cve_agent.result import UNKNOWN, Priority, urgency
from cve_agent.services.tickets.interface import QueueEntry

WEIGHTS = {"cvss_normalised": 0.4, "exploit_known": 0.3, "recency": 0.2, "attack_vector": 0.1}
# CVSS 3.1's own weights (0.85, 0.62, 0.55, 0.2), scaled so that the worst is 1.
ATTACK_VECTORS = {"network": 1.0, "adjacent": 0.73, "local": 0.65, "physical": 0.24}
RECENCY_DAYS = 365


def prioritise(
    cve: str,
    *,
    cvss: float | None,
    exploited: bool | None,
    published: date | None,
    attack_vector: str | None,
    today: date,
    epss: float | None = None,
) -> Priority:
    """None means unknown."""
    age = None if published is None else max(0, (today - published).days)
    given: Mapping[str, float | None] = {
        "cvss_normalised": None if cvss is None else cvss / 10,
        "exploit_known": None if exploited is None else float(exploited),
        "recency": None if age is None else max(0, 1 - age / RECENCY_DAYS),
        "attack_vector": ATTACK_VECTORS.get(attack_vector or ""),
    }
    terms = {name: UNKNOWN if value is None else round(value, 6) for name, value in given.items()}
    return Priority(
        cve=cve,
        priority=round(sum(WEIGHTS[name] * value for name, value in terms.items()), 7),
        unknown=[name for name, value in given.items() if value is None],
        epss=epss,
        **terms,
    )


def most_urgent_first(queue: Sequence[QueueEntry], known: Mapping[str, Priority]) -> list[QueueEntry]:
    """Ties keep the tracker's order, so without triage data that is the order."""
    return sorted(queue, key=lambda entry: urgency(entry.cves, known), reverse=True)
