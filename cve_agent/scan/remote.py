"""What a scan asks of other machines. A service that is down is not asked again for every package."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import urlsplit

from cachetools import LRUCache

from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import CollectionError
from cve_agent.base.retry import RetrySettings
from cve_agent.decisions.scan.references import OwnFix
from cve_agent.package.pins import Pin
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.scan.catalog import Entry
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.osv import Osv
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.trust import Upstream
from cve_agent.services.packaging.checkout import Lookaside
from cve_agent.settings import Settings

T = TypeVar("T")
_OUTAGES_IN_A_ROW = 2
_KEPT_FIX_BYTES = 64 << 20


class Remote:
    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._retry = settings.retry
        self._osv, self._forges = Osv(settings.feeds), Forges(settings.forges, credentials)
        # `_ask` does the retrying.
        once = RetrySettings(attempts=1)
        self._discovery = Discovery(settings.discovery, settings.forges, settings.feeds, once, credentials)
        self._reviews: dict[tuple[str, str], str] = {}
        self._ids: dict[Dependency, list[str]] = {}
        self._records: dict[str, Entry] = {}
        self._fixes: LRUCache[tuple[str, ...], list[Fix]] = LRUCache(_KEPT_FIX_BYTES, _size)
        self._outages: Counter[str] = Counter()

    def advisories(self, dependencies: Sequence[Dependency]) -> list[Entry]:
        """Those that OSV matches to these versions. Raises CollectionError unless all of them arrive."""
        if new := [each for each in dependencies if each not in self._ids]:
            self._ids |= self._ask("OSV", partial(self._osv.affecting, new))
        ids = sorted({name for each in dependencies for name in self._ids[each]})
        for name in ids:
            if name not in self._records:
                if (advisory := self._ask("OSV", partial(self._osv.get, name))) is None:
                    raise CollectionError(f"OSV lists {name[:60]} but has no record of it")
                self._records[name] = Entry.of(advisory)
        return [self._records[name] for name in ids]

    def fixes(self, fix: OwnFix) -> list[Fix]:
        links = [self._reviewed(fix.review, fix.upstream)] if fix.review else fix.links
        key = tuple(links)
        if (fixes := self._fixes.get(key)) is None:
            host = urlsplit(links[0]).netloc if links else ""
            fixes = self._ask(host, partial(self._forges.fixes, links))
            if _size(fixes) <= _KEPT_FIX_BYTES:
                self._fixes[key] = fixes
        return fixes

    def _reviewed(self, number: str, upstream: Upstream) -> str:
        if (key := (upstream.package, number)) not in self._reviews:
            find = partial(self._discovery.reviewed, number, upstream)
            self._reviews[key] = self._ask(f"the history of {upstream.package}", find).url
        return self._reviews[key]

    def _ask(self, service: str, question: Callable[[], T]) -> T:
        if self._outages[service] >= _OUTAGES_IN_A_ROW:
            raise CollectionError(f"{service} failed {_OUTAGES_IN_A_ROW} times in a row, so it is left alone")
        try:
            answer = self._retry.call(question)
        except CollectionError as error:
            self._outages[service] += error.retryable
            raise
        self._outages[service] = 0
        return answer


@dataclass
class Downloads:
    """One package's. What is worked out after one has failed is not cached."""

    remote: Remote | None
    retry: RetrySettings
    has_failed: bool = False

    def fixes(self, named: OwnFix) -> list[Fix]:
        assert self.remote
        fixes = self.watched(partial(self.remote.fixes, named))
        return [replace(fix, read_file=fix.read_file and partial(self._read, fix.read_file)) for fix in fixes]

    def watched(self, download: Callable[[], T]) -> T:
        try:
            return download()
        except CollectionError:
            self.has_failed = True
            raise

    def _read(self, read_file: Callable[[str], bytes | None], path: str) -> bytes | None:
        data = read_file(path)
        self.has_failed |= data is None
        return data


@dataclass(frozen=True)
class WatchedLookaside:
    caches: Lookaside
    downloads: Downloads = field(hash=False)

    def named(self, spec_name: Callable[[], str]) -> Self:
        return replace(self, caches=self.caches.named(spec_name))

    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        def fetch() -> str:
            if self.downloads.remote is None:
                raise CollectionError(f"{filename} is not on this machine, and the scan is offline")
            url = self.caches.download(filename, algorithm, digest, destination)
            with destination.open("rb") as stream:
                self.downloads.has_failed |= not Pin(algorithm, digest).matches(stream)
            return url

        return self.downloads.watched(partial(self.downloads.retry.call, fetch))


def _size(fixes: list[Fix]) -> int:
    return 1 + sum(len(fix.patch) for fix in fixes)
