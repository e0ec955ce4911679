"""Discovery's collection records. No source is critical, so a failure counts as partial."""

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.result import CollectionRecord, Outcome


def record(source: str, outcome: Outcome, detail: str = "", **provenance: str) -> CollectionRecord:
    return CollectionRecord(step=f"discovery_{source}", outcome=outcome, detail=detail, provenance=provenance)


def failure(source: str, error: CollectionError | Unsupported) -> CollectionRecord:
    if isinstance(error, Unsupported):
        return record(source, "limitation", str(error))
    return record(source, "partial", str(error)).model_copy(update={"retryable": error.retryable})
