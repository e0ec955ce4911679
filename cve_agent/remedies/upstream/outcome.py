"""What discovery concludes from its candidates."""

from collections.abc import Sequence
from typing import Literal

from cve_agent.base.errors import Unsupported
from cve_agent.base.schema import Record
from cve_agent.remedies.upstream.candidates import Candidate, Candidates
from cve_agent.remedies.upstream.follow_ups import FollowUps, follow_ups_of
from cve_agent.remedies.upstream.selection import one_fix, require_released_in
from cve_agent.result import CollectionRecord, Evidence, EvidenceKind
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.links import Link, parse_link
from cve_agent.services.forges.settings import ForgeSettings

_MAX_EVIDENCE = 12


class Discovered(Record):
    outcome: Literal["found", "ambiguous", "nothing"]
    reason: str
    links: list[Link] = []
    """The fix in apply order, when found."""
    candidates: list[str] = []
    """When ambiguous, the commits of upstream's that may be the fix."""
    follow_ups: list[Evidence] = []
    """Later commits that the fix may need. They are in `evidence` too."""
    reverted: bool = False
    evidence: list[Evidence] = []
    records: list[CollectionRecord] = []
    advisories: list[Advisory] = []
    gap: str | None = None
    """A link of the records that could not be checked, so that the fix found may not be whole."""


def concluded(
    candidates: Candidates, version: str, fixed_in: Sequence[str], settings: ForgeSettings
) -> Discovered:
    """`fixed_in` are the releases that the feeds call fixed."""
    cve, history, everything = candidates.cve, candidates.history, list(candidates.found.values())
    remarks = list(dict.fromkeys(candidates.gaps + candidates.notes))[:_MAX_EVIDENCE]
    notes = [Evidence(kind="upstream", detail=remark) for remark in remarks]
    if not (everything or candidates.doubts or candidates.gaps):
        reason = f"no upstream commit was found that fixes {cve}; that does not show that there is none"
        return Discovered(outcome="nothing", reason=reason, evidence=notes)
    tied = [candidate.commit for candidate in everything if candidate.tied and candidate.branches]
    later = follow_ups_of(history, tied, cve) if history and tied else FollowUps()
    try:
        series = _series(candidates, later, version)
        if history:
            require_released_in(series, fixed_in, history)
        links = [parse_link(candidate.url, settings) for candidate in series]
        if refusal := links[0].refusal:
            raise Unsupported(refusal)
    except Unsupported as doubt:
        listed = [_evidence("upstream", "Candidate", candidate) for candidate in everything[:_MAX_EVIDENCE]]
        return Discovered(
            outcome="ambiguous",
            reason=str(doubt),
            candidates=[candidate.url for candidate in everything[:_MAX_EVIDENCE]],
            evidence=listed + later.evidence + notes,
            reverted=bool(later.reverts),
        )
    return Discovered(
        outcome="found",
        reason="; ".join(dict.fromkeys(reason for candidate in series for reason in candidate.reasons)),
        links=links,
        follow_ups=later.follow_ups,
        gap=next(iter(candidates.gaps), None),
        evidence=[_evidence("upstream_commit", "Fix", each) for each in series] + later.evidence + notes,
    )


def _series(candidates: Candidates, later: FollowUps, version: str) -> list[Candidate]:
    everything = list(candidates.found.values())
    doubts = candidates.doubts + [revert.detail for revert in later.reverts]
    # When upstream itself labels the fix, a record's unchecked link does not unsettle it.
    if not any(candidate.claimed for candidate in everything):
        doubts += candidates.gaps
    if doubts:
        raise Unsupported(doubts[0])
    return one_fix(everything, candidates.cve, version, candidates.history)


def _evidence(kind: EvidenceKind, role: str, candidate: Candidate) -> Evidence:
    subject = candidate.commit.subject or "a merged change"
    return Evidence(
        kind=kind, detail=f"{role} ({subject}): {'; '.join(candidate.reasons)}", url=candidate.url
    )
