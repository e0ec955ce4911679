"""Turns messages and leads into commits that upstream took, that change source, and that are no release."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email import message_from_bytes, policy

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.remedies.upstream.commit import Commit, is_source
from cve_agent.remedies.upstream.history import DEFAULT_BRANCH, MAX_COMMITS, History
from cve_agent.remedies.upstream.leads import Lead
from cve_agent.remedies.upstream.records import failure
from cve_agent.remedies.upstream.reviews import landed_as, review_number
from cve_agent.result import CollectionRecord
from cve_agent.services.forges import patch_text
from cve_agent.services.forges.branches import DEVELOPMENT_BRANCHES, numbers_in
from cve_agent.services.forges.client import MAX_LINKS, Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.links import Link, commit_link
from cve_agent.services.forges.trust import Upstream

# More than this is a feature branch or a whole release, not one flaw's fix.
MAX_SERIES = 6
_RELEASE_BRANCH = re.compile(
    r"(?i)(?:[a-z][a-z0-9]*[/_.-]){0,3}[a-z]{0,9}[0-9]{1,4}(?:[._-](?:[0-9]+|[xy]))+(?:[._-]?[a-z]+)?"
    r"|(?:v|(?:rel(?:ease)?|stable|maint)[/_-]?v?)[0-9]+(?:[_-]stable)?|stable|maint"
)
_TOPIC_BRANCH = re.compile(
    r"(?i)cve|ghsa|bot\b|renovate|copilot|(?<![a-z])(?:fix|wip|pr|tmp|test|issue|feat|backport)"
)


@dataclass
class Candidate:
    commit: Commit
    url: str
    branches: frozenset[str]
    """The default and release branches that hold it; none if only the forge delivered it."""
    reasons: list[str] = field(default_factory=list)
    tied: bool = False
    """Whether something names it as the fix, rather than just listing it."""
    claimed: bool = False
    """Whether upstream's own message does."""
    patch: bytes = b""
    """Set if only the forge delivered it."""
    places: dict[str, int] = field(default_factory=dict)
    """For each link that was resolved to it, its place among that link's commits."""


class Candidates:
    def __init__(self, cve: str, history: History | None, forges: Forges) -> None:
        self.cve = cve
        self.history = history
        self.found: dict[str, Candidate] = {}
        self.doubts: list[str] = []
        """Why no fix can count as found."""
        self.gaps: list[str] = []
        """Leads that could not be checked, so that the others may be half a fix."""
        self.notes: list[str] = []
        self._forges = forges
        tags = history.tags() if history else {}
        self._tagged = {sha for name, sha in tags.items() if numbers_in(name) and not cve_ids(name)}

    def collect(self, leads: Sequence[Lead], upstream: Upstream) -> list[CollectionRecord]:
        """Returns a record if the forge failed."""
        if self.history:
            self._search(self.history)
            leads = [_by_commit(self.history, lead) for lead in leads]
        for lead in (lead for lead in leads if lead.tie == "fix" and not upstream.owns(lead.link)):
            if lead.link.refusal:
                # A review site or a mirror has another address, and may still hold upstream's change.
                self.gaps.append(f"{lead.source} names a fix that could not be checked: {lead.link.refusal}")
            else:
                self.notes.append(
                    f"{lead.source} names {lead.link.url}, which is not in the package's upstream"
                )
        own = list(dict.fromkeys(lead for lead in leads if upstream.owns(lead.link)))
        if len(own) > MAX_LINKS:
            self.doubts.append(f"the records list {len(own)} upstream commits and pull requests")
            return []
        outage: list[CollectionRecord] = []
        # A range's bound only confirms what is already there, so it comes last.
        for lead in sorted(own, key=lambda lead: lead.tie == "bound"):
            try:
                self._follow(lead, ask_forge=not outage)
            except (CollectionError, Unsupported) as error:
                self.gaps.append(f"{lead.source} lists {lead.link.url}, which could not be checked: {error}")
                if isinstance(error, CollectionError) and error.status not in (404, 422):
                    outage.append(failure("forge", error))
        return outage

    def _search(self, history: History) -> None:
        naming = history.search([self.cve])
        if len(naming) == MAX_COMMITS:
            self.doubts.append(f"{MAX_COMMITS} or more commit messages name {self.cve}")
        # A merge comes last: it speaks for its commits only if none of them speaks for itself.
        for commit in sorted(naming, key=lambda commit: commit.is_merge):
            mention = commit.mention(self.cve)
            if mention == "claim":
                reason = f"its {'merge' if commit.is_merge else 'message'} says that it fixes {self.cve}"
                self._add_known(history, commit, reason, tied=True, claimed=True)
            elif mention and not commit.is_merge and not commit.claims_only_others(self.cve):
                self._add_known(history, commit, f"its message only mentions {self.cve}", tied=False)

    def _follow(self, lead: Lead, *, ask_forge: bool) -> None:
        link, history = lead.link, self.history
        tied = lead.tie == "fix"
        reason = f"{lead.source} {'names it as the fix' if tied else 'lists it'}"
        commit = history.commit(link.ref) if history and link.kind == "commit" else None
        if lead.tie == "bound":
            if candidate := self.found.get(link.ref):
                candidate.reasons.append(f"{lead.source} ends the affected range there")
        elif history and commit and _upstream_branches(history, commit):
            self._add_known(history, commit, reason, tied=tied)
        elif not ask_forge:
            raise Unsupported("its forge failed")
        elif fixes := self._accepted(lead, reason):
            self._add_fetched(link, fixes, reason, tied=tied)

    def _accepted(self, lead: Lead, reason: str) -> list[Fix]:
        """What the forge delivers for the lead, if upstream took it."""
        link, history = lead.link, self.history
        if link.kind == "commit":
            fixes, taken = self._forges.fixes([link]), self._forges.taken(link)
            if taken.answer == "unknown":
                raise Unsupported(taken.detail)
            if taken.answer == "yes":
                return fixes
        elif (pull := self._forges.pull(link)).merged:
            # A head that is a merge brought the target branch in, not the fix.
            made = [commit for commit in pull.landed_as if commit != pull.head]
            landed = next(filter(None, map(history.commit, made)), None) if history else None
            if history and landed and landed.is_merge:
                self._add_known(history, landed, reason, tied=lead.tie == "fix")
                return []
            # What landed, where that is one commit, is better than what was proposed.
            also = [commit_link(link.repository, link.forge, landed.sha)] if landed and link.forge else []
            return self._forges.fixes([link, *also])
        self.notes.append(f"{lead.source} lists {link.url}, which upstream has not taken")
        return []

    def _add_known(
        self, history: History, commit: Commit, reason: str, *, tied: bool, claimed: bool = False
    ) -> None:
        url = url_of(history, commit)
        commits = history.merged_by(commit) if commit.is_merge else [commit]
        changing = [each for each in commits if any(map(is_source, history.paths(each)))]
        if commit.is_release or not changing:
            if tied and not commit.is_merge:
                self.notes.append(f"{url} is left out: it is a release, or changes no source file")
            return
        if commit.is_merge:
            speaking = [each for each in changing if each.sha in self.found and self.found[each.sha].claimed]
            if speaking and len(speaking) < len(changing):
                self.notes.append(f"{url} merged the fix together with other source changes")
            changing = speaking or [each for each in changing if not each.is_release]
        if len(changing) > MAX_SERIES:
            if tied:
                self.doubts.append(f"{url} merges too many commits to tell which fix {self.cve}")
            return
        for each in reversed(changing):
            if branches := _upstream_branches(history, each):
                self._add(
                    Candidate(each, url_of(history, each), branches), reason, tied=tied, claimed=claimed
                )
            elif tied:
                self.notes.append(f"{url_of(history, each)} is on neither the default nor a release branch")

    def _add_fetched(self, link: Link, fixes: Sequence[Fix], reason: str, *, tied: bool) -> None:
        history = self.history
        for position, fix in enumerate(fixes):
            commit = mailed_commit(fix)
            known = history.commit(commit.sha) if history else None
            if history and known and _upstream_branches(history, known):
                self._add_known(history, known, reason, tied=tied)
            elif not commit.is_release and any(map(is_source, _paths(fix.patch))):
                candidate = Candidate(commit, fix.origin, frozenset(), patch=fix.patch)
                claimed = commit.mention(self.cve) == "claim"
                self._add(candidate, reason, tied=tied or claimed, claimed=claimed)
            if commit.sha in self.found:
                self.found[commit.sha].places[link.url] = position

    def _add(self, new: Candidate, reason: str, *, tied: bool, claimed: bool) -> None:
        commit = new.commit
        candidate = self.found.setdefault(commit.sha, new)
        if commit.sha in self._tagged:
            tied, reason = False, f"{reason}, but it is a release tag's commit"
        elif commit.claims_only_others(self.cve):
            tied, reason = False, f"{reason}, but its message names another CVE"
        if reason not in candidate.reasons:
            candidate.reasons.append(reason)
        candidate.tied |= tied
        candidate.claimed |= claimed and tied


def url_of(history: History, commit: Commit) -> str:
    repository = history.repository
    if repository.forge is None:
        return f"{repository.url}/commit/{commit.sha}"
    return commit_link(repository.url, repository.forge, commit.sha).url


def _by_commit(history: History, lead: Lead) -> Lead:
    number = review_number(lead.link.url)
    return replace(lead, link=link) if number and (link := landed_as(history, number)) else lead


def _upstream_branches(history: History, commit: Commit) -> frozenset[str]:
    """Maintainers also push attempts to topic branches; those are not what upstream decided."""
    return frozenset(
        name
        for name in history.branches(commit.sha)
        if name in (DEFAULT_BRANCH, *DEVELOPMENT_BRANCHES)
        or (len(name) < 100 and _RELEASE_BRANCH.fullmatch(name) and not _TOPIC_BRANCH.search(name))
    )


def mailed_commit(fix: Fix) -> Commit:
    mail = message_from_bytes(fix.patch.partition(b"\n\n")[0], policy=policy.default)
    date = 0
    with suppress(AttributeError):  # A plain diff has no date.
        date = int(mail["Date"].datetime.timestamp())
    subject = re.sub(r"^\[PATCH[^]]*\] ", "", mail["Subject"] or "")
    body = patch_text.message(fix.patch).partition("\n\n")[2]
    return Commit(fix.commit or fix.origin, (), date, date, f"{subject}\n\n{body}")


def _paths(patch: bytes) -> list[str]:
    return [
        path.decode(errors="replace")
        for path in re.findall(rb'(?m)^(?:\+\+\+|---) "?[ab]/([^\t"\n]+)', patch)
    ]
