"""Notes on a score which of its facts were of the past, and which of today."""

from collections.abc import Mapping

from cve_agent.reporting.evaluation.rewind import Rewound
from cve_agent.reporting.evaluation.score import Age, Fact, Score, looked_upstream
from cve_agent.result import InvestigationResult


def placed(
    score: Score,
    ages: Mapping[Fact, Age],
    notes: list[str],
    past: Rewound,
    result: InvestigationResult | None,
) -> Score:
    """`result` is the verdict, or what had been collected when a step failed."""
    records = result.collection_records if result else []
    facts = dict(ages) if score.package else {}
    if looked_upstream(records):
        facts["upstream"] = "current"
    if past.undated_keys:
        facts["workspace_keys"] = "current"
    revision = next(filter(None, (record.provenance.get("revision") for record in records)), None)
    known = {"facts": facts, "notes": past.notes + notes, "packaging_revision": revision}
    return score.model_copy(update=known | ({"model_usage": result.model_usage} if result else {}))
