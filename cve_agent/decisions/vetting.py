"""Every rule on whether commits may be taken for a CVE's fix, whoever named them.

A nomination passes `admit` before anything is fetched, and `vet` after. Only `vet` makes a VettedFix.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from cve_agent.base.errors import Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.identifiers import cve_ids
from cve_agent.remedies.upstream.commit import Commit
from cve_agent.result import CollectionRecord, Evidence, record
from cve_agent.services.forges.fix import Adaptation, PatchRef, is_url

if TYPE_CHECKING:
    from cve_agent.decisions.claim import Claim
    from cve_agent.decisions.origin import Origin
    from cve_agent.remedies.upstream.follow_ups import FollowUps
    from cve_agent.remedies.upstream.outcome import Discovered
    from cve_agent.remedies.upstream.settings import DiscoverySettings
    from cve_agent.services.forges.interface import Taken
    from cve_agent.services.forges.links import Link
    from cve_agent.services.forges.settings import ForgeSettings

Voucher = Literal["operator", "analysis", "reviewer", "discovery", "model"]
_SEARCHED = "the commits were found by a search, which may have missed a part of the fix"
_UNSEARCHED = "upstream's history could not be searched, so follow-ups are unknown ({})"


@dataclass(frozen=True)
class Nomination:
    """Somebody's word that these commits are the fix."""

    voucher: Voucher
    places: tuple[str, ...]
    """URLs, or an operator's patch files, in apply order."""
    links: tuple[Link, ...] = ()
    """Those of the places that upstream can be asked about."""
    gap: str | None = None
    caveats: tuple[str, ...] = ()
    is_checked: bool = False
    """Whether upstream was already asked what became of them."""
    second_thoughts: str | None = None

    @property
    def asks_upstream(self) -> bool:
        return bool(self.links) and not self.is_checked


@dataclass(frozen=True)
class UpstreamCheck:
    taken: dict[str, Taken]
    """By the URL of each named commit."""
    later: FollowUps


@dataclass(frozen=True)
class VettedFix:
    patches: tuple[PatchRef, ...]
    """In apply order."""
    links: tuple[Link, ...]
    voucher: Voucher
    unattributed: str | None
    """Why it is not shown to be this CVE's fix. It can be backported, but its presence proves nothing."""
    gap: str | None
    """Why it is not shown to be all of the fix, with the same effect."""
    second_thoughts: str | None
    """That upstream followed it up, which puts a release that has only this fix in doubt too."""
    caveats: tuple[str, ...]
    records: tuple[CollectionRecord, ...]
    evidence: tuple[Evidence, ...]

    @property
    def origins(self) -> list[str]:
        return [patch.origin for patch in self.patches]


@dataclass(frozen=True)
class NoFix:
    refusal: str | None = None
    """Why the commits that were named or found are set aside; None if there are none."""
    second_thoughts: str | None = None
    records: tuple[CollectionRecord, ...] = ()
    evidence: tuple[Evidence, ...] = ()


def is_searchable(claim: Claim, origin: Origin, settings: DiscoverySettings) -> bool:
    return bool(not claim.names_fix and len(claim.cves) == 1 and origin.flawed[1] and settings.sources)


def nominate(
    claim: Claim, origin: Origin, search: Discovered | None, forges: ForgeSettings
) -> Nomination | NoFix:
    """The operator's word comes before the analysis's, and that before a search.

    A reviewer vouches for the commits that a search or the model gave, unless a search now says otherwise.
    """
    try:
        if claim.listed:
            return operators(claim.listed, forges)
        if claim.roles.fixes:
            from cve_agent.services.forges.release_line import for_version

            version = origin.flawed[1]
            links = for_version(claim.roles.fixes, version) if version else claim.roles.fixes
            caveats = [f"Not included: the analysis also links {i.url}" for i in claim.roles.others]
            caveats += [f"Check the fix: {doubt}." for doubt in claim.roles.reservations]
            return Nomination("analysis", _urls(links), tuple(links), claim.roles.gap, tuple(caveats))
        found = _discovered(search) if search else NoFix(origin.obstacle)
        is_other = found.refusal if isinstance(found, NoFix) else found.places != claim.approved
        if claim.approved and not (is_other or found.second_thoughts):
            return replace(
                operators(claim.approved, forges), voucher="reviewer", gap=search.gap if search else None
            )
    except Unsupported as refusal:
        return NoFix(str(refusal))
    return found


def own_change(claim: Claim, origin: Origin, search: Discovered | None) -> str | None:
    """A commit of the package's own upstream that is tied to the CVE, whether or not it passes as the fix."""
    linked = filter(origin.upstream.owns, (*claim.roles.fixes, *claim.roles.others))
    found = [*_urls(search.links), *search.candidates] if search and not origin.component else []
    return next(iter([*_urls(list(linked)), *found]), None)


def unsearched(origin: Origin, search: Discovered | None) -> str | None:
    """Why discovery could not read the history that holds a fix's follow-ups and reverts."""
    tries = [each for each in search.records if each.step == "discovery_history"] if search else []
    is_unfinished = origin.flawed[0].repositories and tries and tries[-1].outcome != "success"
    return _UNSEARCHED.format(tries[-1].detail) if is_unfinished else None


def news_of(
    search: Discovered | None, fix: VettedFix | NoFix, handed_back: Adaptation | None
) -> tuple[str, ...]:
    """What has turned up that neither the ticket nor the package shows."""
    links = [*_urls(search.links), *search.candidates] if search else []
    work = f"work was handed back ({digest_of(handed_back.diff)[:8]})" if handed_back else None
    return tuple(filter(None, [*(f"a search found {url}" for url in links), fix.second_thoughts, work]))


def operators(places: Sequence[str], forges: ForgeSettings) -> Nomination:
    links = tuple(_link(place, forges) for place in places if is_url(place))
    return Nomination("operator", tuple(places), links)


def _discovered(found: Discovered) -> Nomination | NoFix:
    if found.outcome == "ambiguous":
        reason = f"the ticket names no fix, and the search for one is ambiguous: {found.reason}"
        return NoFix(reason, second_thoughts=reason if found.reverted else None)
    if not found.links:
        return NoFix(evidence=(Evidence(kind="upstream", detail=found.reason),))
    caveats = (f"The ticket names no fix. These commits were found because {found.reason}.",)
    return Nomination(
        "discovery",
        _urls(found.links),
        tuple(found.links),
        _SEARCHED,
        (*caveats, *filter(None, [found.gap]), *_not_included(found.follow_ups)),
        is_checked=True,
        second_thoughts="upstream followed the fix up" if found.follow_ups else None,
    )


def upstreams_backport(original: VettedFix, url: str, claim: Claim) -> Nomination:
    """Only its title ties such a pull request to the fix, until a reviewer approves it."""
    if claim.approved == (url,):
        return Nomination(
            "reviewer", (url,), (), original.gap, original.caveats, True, original.second_thoughts
        )
    return Nomination("discovery", (url,), gap=_SEARCHED, caveats=original.caveats, is_checked=True)


def cited(links: Sequence[Link]) -> Nomination:
    """For a ticket with no known fix. The model never replaces or extends one."""
    caveat = "The model chose these commits; check that they are the whole fix."
    return Nomination("model", _urls(links), tuple(links), "the model chose these commits", (caveat,))


def cited_at(urls: Sequence[str], forges: ForgeSettings) -> Nomination | NoFix:
    try:
        return cited([_link(url, forges) for url in urls])
    except Unsupported as refusal:
        return NoFix(str(refusal))


def admit(nomination: Nomination, origin: Origin) -> NoFix | None:
    """Anyone can get a commit served by a forge, so it must be the package's upstream's, or a component's."""
    try:
        if origin.obstacle:
            raise Unsupported(origin.obstacle)
        if nomination.voucher != "operator":
            upstream = origin.flawed[0] if origin.components_for(nomination.links) else origin.upstream
            upstream.require(nomination.links)
    except Unsupported as refusal:
        return NoFix(str(refusal))
    return None


def confined(patches: Sequence[PatchRef], links: Sequence[Link], origin: Origin) -> tuple[PatchRef, ...]:
    """A component's repository has no say over the package's other code."""
    components = origin.components_for(links)
    return tuple(patch if patch.is_local else replace(patch, components=components) for patch in patches)


def vet(
    nomination: Nomination,
    patches: Sequence[PatchRef],
    upstream: UpstreamCheck | None,
    cve: str,
    beside: Collection[str] = (),
) -> VettedFix | NoFix:
    """`upstream` is None where there is no repository to ask, or it has been asked.

    `beside` are all the CVEs that the operator says the fix closes.
    """
    origins = {f"patch {number}": patch.origin for number, patch in enumerate(patches, start=1)}
    records = (record("fetch-patches", "success", f"{len(patches)} in apply order", **origins),)
    fix = VettedFix(
        patches=tuple(patches),
        links=nomination.links,
        voucher=nomination.voucher,
        unattributed=None,
        gap=nomination.gap,
        second_thoughts=nomination.second_thoughts,
        caveats=nomination.caveats,
        records=records + tuple(upstream.later.records if upstream else ()),
        evidence=_vouched(nomination) + tuple(upstream.later.evidence if upstream else ()),
    )
    if upstream and upstream.later.reverts:
        reason = upstream.later.reverts[0].detail
        return NoFix(reason, reason, fix.records, fix.evidence)
    try:
        fix = _attributed(fix, cve, beside)
        return _as_upstream_left_it(fix, upstream) if upstream else fix
    except Unsupported as refusal:
        return NoFix(str(refusal), None, fix.records, fix.evidence)


def other_cves(texts: Sequence[str], cve: str) -> list[str]:
    """The CVEs that the texts name, if `cve` is not among them."""
    named = cve_ids("\n".join(texts).replace("_", "-"))
    return [] if cve in named else named


def _attributed(fix: VettedFix, cve: str, beside: Collection[str]) -> VettedFix:
    commits = [Commit("", (), 0, 0, patch.message) for patch in fix.patches]
    if fix.voucher == "model":
        # Anyone can put a link into a comment, and any old commit of upstream's passes the other rules.
        for patch, commit in zip(fix.patches, commits, strict=True):
            if commit.mention(cve) != "claim":
                raise Unsupported(
                    f"neither the analysis nor its own message calls {patch.origin} the fix of {cve}"
                )
    names = [patch.origin for patch in fix.patches if patch.is_local]
    if others := other_cves([*names, *(commit.message for commit in commits)], cve):
        doubt = f"the fix names {', '.join(others[:3])}, and not {cve}"
        if all(commit.claims_only_others(each) for commit in commits for each in (cve, *beside)):
            raise Unsupported(f"{doubt}; if it fixes both, give it as a patch file named for {cve}")
        return replace(fix, unattributed=doubt, caveats=(*fix.caveats, f"Check the fix: {doubt}."))
    if fix.voucher in ("discovery", "model"):
        return replace(fix, unattributed="neither the analysis nor the operator names these commits")
    return fix


def _as_upstream_left_it(fix: VettedFix, upstream: UpstreamCheck) -> VettedFix:
    caveats, gap = list(fix.caveats), fix.gap
    for url, taken in upstream.taken.items():
        # A forge serves a fork's commit under the parent's URL too. An operator may mean to name one.
        if taken.answer == "no" and fix.voucher != "operator":
            raise Unsupported(f"upstream has not taken {url}: {taken.detail}")
        if taken.answer != "yes":
            caveats.append(f"Check that upstream took {url}, and not only a fork: {taken.detail}")
    for search in upstream.later.records:
        # A refusal or a size limit is not a finish.
        if search.outcome != "success":
            caveats.append(f"Check upstream for follow-ups and reverts: {search.detail}")
            gap = _UNSEARCHED.format(search.detail)
    second_thoughts = None
    if upstream.later.follow_ups:
        gap = second_thoughts = "upstream followed the fix up, and the later commits are not named with it"
        caveats += _not_included(upstream.later.follow_ups)
    return replace(fix, gap=gap, second_thoughts=second_thoughts, caveats=tuple(dict.fromkeys(caveats)))


def _vouched(nomination: Nomination) -> tuple[Evidence, ...]:
    if nomination.voucher == "operator":
        return (Evidence(kind="ticket", detail="The fix is the operator's word."),)
    if nomination.voucher == "reviewer":
        return (Evidence(kind="ticket", detail="A reviewer approved a change with these commits."),)
    links = nomination.links if nomination.voucher == "analysis" else ()
    return tuple(Evidence(kind="analysis", detail="The analysis names this fix.", url=i.url) for i in links)


def _not_included(follow_ups: Sequence[Evidence]) -> tuple[str, ...]:
    return tuple(f"Not included: {item.detail} {item.url or ''}".strip() for item in follow_ups)


def _link(url: str, forges: ForgeSettings) -> Link:
    # Imported here, because a backport of local files would spend a tenth of its time on loading the forges.
    from cve_agent.services.forges.links import parse_link

    return parse_link(url, forges)


def _urls(links: Sequence[Link]) -> tuple[str, ...]:
    return tuple(link.url for link in links)
