"""Whether a result's next step should name the update that would fix the flaw."""

from dataclasses import dataclass

from cve_agent.decisions.claim import Claim
from cve_agent.decisions.facts import Facts
from cve_agent.remedies.upstream.advice import fixed_on_line
from cve_agent.result import CollectionRecord, InvestigationResult, Verdict
from cve_agent.services.store.rows import FixedRelease, FixedReleases


@dataclass(frozen=True)
class UpdateQuery:
    cve: str
    component: str | None
    fixed_in: tuple[str, ...]
    asks_feeds: bool


@dataclass(frozen=True)
class Advice:
    text: str | None
    records: tuple[CollectionRecord, ...] = ()
    releases: FixedReleases | None = None


def update_query(
    claim: Claim, result: InvestigationResult, *, has_advisories: bool, may_update: bool = False
) -> UpdateQuery | None:
    if result.status not in (Verdict.NEEDS_CHANGE, Verdict.NEEDS_HUMAN) or len(claim.cves) != 1:
        return None
    # The feeds are slow and rate-limited, so they are asked only for an update, or to spare a person.
    asks_feeds = bool(claim.roles.fixes) and not claim.fixed_in and not result.file_actions
    asks_feeds |= may_update and not (claim.fixed_in or has_advisories)
    if not (claim.fixed_in or has_advisories or asks_feeds):
        return None
    component = next(iter(claim.components), None)
    # The fixed versions of some bundled component must not be taken for the package's.
    is_anothers = not component and claim.trusted and claim.trusted.is_about_bundled_code
    return UpdateQuery(claim.cves[0], component, () if is_anothers else tuple(claim.fixed_in), asks_feeds)


def advised(result: InvestigationResult, advice: Advice) -> InvestigationResult:
    opening = "Instead of a backport:" if result.file_actions else "If it is affected, an update fixes it:"
    next_step = (
        f"{result.next_step or ''} {opening} {advice.text}".strip() if advice.text else result.next_step
    )
    return result.revised(
        next_step=next_step, collection_records=[*result.collection_records, *advice.records]
    )


def stated_release(facts: Facts, version: str | None, advice: Advice) -> FixedRelease | None:
    """The operator's `fixed_in`, if the package is behind it. Otherwise the ticket contradicts itself."""
    stated = advice.releases.stated if advice.releases and facts.claim.listed_releases else ()
    if not (release := version and fixed_on_line(version, stated, ())):
        return None
    return FixedRelease(version=release, reason="the ticket gives it as fixed", of=facts.fix_digest)
