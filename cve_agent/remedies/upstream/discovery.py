"""Finds a CVE's upstream fix without a model. It says nothing about whether a package is affected."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.http import Http
from cve_agent.base.retry import RetrySettings
from cve_agent.remedies.upstream import fedora
from cve_agent.remedies.upstream.address import checked_remote
from cve_agent.remedies.upstream.cache import KeptRepository, kept_history
from cve_agent.remedies.upstream.candidates import Candidates, mailed_commit
from cve_agent.remedies.upstream.commit import Commit
from cve_agent.remedies.upstream.follow_ups import FollowUps, follow_ups_of
from cve_agent.remedies.upstream.history import History
from cve_agent.remedies.upstream.leads import fixed_releases, leads_in
from cve_agent.remedies.upstream.outcome import Discovered, concluded
from cve_agent.remedies.upstream.records import failure, record
from cve_agent.remedies.upstream.reviews import landed_as
from cve_agent.remedies.upstream.settings import DiscoverySettings, SourceName
from cve_agent.result import CollectionRecord, Evidence
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.cve_records import fetch_cve_record
from cve_agent.services.feeds.nvd import Nvd
from cve_agent.services.feeds.osv import Osv
from cve_agent.services.feeds.settings import FeedSettings
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix, is_url
from cve_agent.services.forges.interface import Taken
from cve_agent.services.forges.links import Link, parse_link
from cve_agent.services.forges.repository import Repository
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.transport import Transport
from cve_agent.services.forges.trust import Upstream

T = TypeVar("T")
_MAX_REPOSITORIES = 3


class Discovery:
    """Safe to share between threads, and meant to be: it keeps to NVD's rate limit. It retries by itself."""

    def __init__(
        self,
        settings: DiscoverySettings,
        forges: ForgeSettings,
        feeds: FeedSettings,
        retry: RetrySettings,
        credentials: Credentials | None = None,
    ) -> None:
        key = credentials.nvd_api_key if credentials else None
        self._settings = settings
        self._forges = Forges(forges, credentials, retry)
        self._feeds = feeds
        self._retry = retry
        self._nvd = Nvd(feeds, key.get_secret_value() if key else None)

    def find(
        self, cve: str, upstream: Upstream, version: str, metadata: Mapping[str, object] | None = None
    ) -> Discovered:
        """A source that fails leaves a record; nothing is raised."""
        records: list[CollectionRecord] = []
        advisories = self.advisories(cve, records)
        leads = leads_in(advisories, cve, self._forges.settings)
        name = fedora.fedora_name(upstream.package, metadata)
        transport = Transport(Http(), self._retry, {})
        url = self._settings.fedora_url
        patches = self._ask("fedora", lambda: fedora.fedora_patches(transport, url, name, cve), records)
        leads += [
            lead for patch in patches for lead in fedora.leads_of(patch, cve, upstream, self._forges.settings)
        ]
        with self._history(upstream.repositories, records) as history:
            try:
                candidates = Candidates(cve, history, self._forges)
                records += candidates.collect(leads, upstream)
                found = concluded(candidates, version, fixed_releases(advisories), self._forges.settings)
            except (CollectionError, Unsupported) as error:
                records.append(failure("candidates", error))
                found = Discovered(
                    outcome="ambiguous", reason=f"the candidates could not be checked: {error}"
                )
        carried = [
            Evidence(kind="upstream", detail=f"Fedora carries a patch for {cve}", url=p.url) for p in patches
        ]
        if found.outcome == "nothing" and carried:
            found = Discovered(
                outcome="ambiguous",
                reason="Fedora's patch names no commit that upstream took",
                evidence=found.evidence,
            )
        return found.model_copy(
            update={"evidence": found.evidence + carried, "records": records, "advisories": advisories}
        )

    def advisories(self, cve: str, records: list[CollectionRecord]) -> list[Advisory]:
        """What the feeds hold on the CVE. A record for each feed is added to `records`."""
        retried = self._retry.call
        feeds: dict[SourceName, Callable[[], Sequence[Advisory | None]]] = {
            "cve": lambda: [retried(lambda: fetch_cve_record(self._feeds, cve))],
            "osv": lambda: retried(lambda: Osv(self._feeds).with_aliases(cve)),
            "nvd": lambda: retried(lambda: self._nvd.lookup([cve])),
        }
        return [advisory for source, ask in feeds.items() for advisory in self._ask(source, ask, records)]

    def follow_ups(self, links: Sequence[Link], cve: str) -> FollowUps:
        """Follow-ups and reverts of a named fix. A record that is no success marks an unfinished search."""
        found, records = FollowUps(), list[CollectionRecord]()
        for repository in dict.fromkeys(map(_repository, links)):
            own = [link for link in links if _repository(link) == repository]
            with self._history([repository], records) as history:
                try:
                    found += self._follow_ups(history, own, cve, records) if history else FollowUps()
                except (CollectionError, Unsupported) as error:
                    records.append(failure("follow_ups", error))
        return found.model_copy(update={"records": records})

    def reviewed(self, number: str, upstream: Upstream) -> Link:
        """The commit that a Go review became. Raises Unsupported, or CollectionError for an outage."""
        records: list[CollectionRecord] = []
        with self._history(upstream.repositories, records) as history:
            link = history and landed_as(history, number)
        if link:
            return link
        if outage := next((record for record in records if record.retryable and not history), None):
            raise CollectionError(outage.detail, retryable=True)
        raise Unsupported(f"review {number} was not found in the history of {upstream.package}")

    def with_history(self, fix: Fix) -> Fix:
        """The fix, with the history of its repository if that source is switched on."""
        if "history" not in self._settings.sources or not is_url(fix.origin):
            return fix
        return replace(fix, repository=self._kept(parse_link(fix.origin, self._forges.settings).repository))

    def repository_of(self, upstream: Upstream) -> KeptRepository | None:
        """The package's own history, if that source is switched on."""
        known = sorted(upstream.repositories, key=lambda each: not each.forge)
        return self._kept(known[0].url) if known and "history" in self._settings.sources else None

    def _kept(self, url: str) -> KeptRepository:
        return KeptRepository(partial(checked_remote, url, self._forges.settings), self._settings)

    def taken(self, link: Link) -> Taken:
        """The forge's answer, or where it has none, that of the repository's branches."""
        taken = self._forges.taken(link)
        if taken.answer != "unknown" or link.kind != "commit" or not link.forge:
            return taken
        records: list[CollectionRecord] = []
        with self._history([_repository(link)], records) as history:
            try:
                commit = history.commit(link.ref) if history else None
                if (
                    history
                    and commit
                    and (history.branches(commit.sha) or commit.sha in history.tags().values())
                ):
                    return Taken(answer="yes", detail="it is on one of upstream's branches")
                if history and not history.truncated:
                    return Taken(answer="no", detail="it is on none of upstream's branches")
            except (CollectionError, Unsupported) as error:
                return Taken.unanswered(error)
        if outage := next((record for record in records if record.retryable), None):
            return Taken(answer="unknown", detail=outage.detail, retryable=True)
        return taken

    def _follow_ups(
        self, history: History, links: Sequence[Link], cve: str, records: list[CollectionRecord]
    ) -> FollowUps:
        ids = [link.ref for link in links if link.kind == "commit"]
        proposed: list[Commit] = []
        for link in (link for link in links if link.kind == "pull"):
            pull = self._forges.pull(link)
            ids += pull.landed_as
            if pull.head in pull.landed_as:
                ids += history.landed_with(pull.oldest, pull.head)
            if pull.merged and len(pull.commits) > 1:
                # Rebased copies have other ids, and must not be taken for follow-ups.
                proposed += map(mailed_commit, self._forges.fixes([link]))
        landed = list(filter(None, map(history.commit, ids)))
        if not landed or len(landed) < len(ids):
            records.append(
                record("follow_ups", "limitation", "the fix is not in the history that was fetched")
            )
        commits = landed + [
            each for commit in landed if commit.is_merge for each in history.merged_by(commit)
        ]
        return follow_ups_of(history, commits + proposed, cve) if commits else FollowUps()

    def _ask(
        self, source: SourceName, ask: Callable[[], Sequence[T | None]], records: list[CollectionRecord]
    ) -> list[T]:
        if source not in self._settings.sources:
            return []
        try:
            found = [item for item in ask() if item is not None]
        except (CollectionError, Unsupported) as error:
            records.append(failure(source, error))
            return []
        records.append(record(source, "success" if found else "empty"))
        return found

    @contextmanager
    def _history(
        self, repositories: Sequence[Repository], records: list[CollectionRecord]
    ) -> Iterator[History | None]:
        """The first of the repositories that can be read, those on an allowed forge first."""
        wanted = "history" in self._settings.sources
        if wanted and not repositories:
            records.append(
                record("history", "limitation", "no upstream repository is known; see forges.upstreams")
            )
        with ExitStack() as stack:

            def opened(url: str) -> History:
                remote = checked_remote(url, self._forges.settings)
                return stack.enter_context(kept_history(remote, self._settings))

            history = None
            for repository in sorted(repositories, key=lambda r: not r.forge)[
                : _MAX_REPOSITORIES if wanted else 0
            ]:
                try:
                    history = self._retry.call(partial(opened, repository.url))
                except (CollectionError, Unsupported) as error:
                    records.append(failure("history", error))
                    continue
                records.append(record("history", "success", url=repository.clone_url))
                break
            yield history


def _repository(link: Link) -> Repository:
    return Repository(url=link.repository, forge=link.forge)
