"""One vulnerability, as all its sources together describe it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Literal

from cve_agent.result import Priority
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.triage.priority import RECENCY_DAYS, prioritise

NameKind = Literal["product", "vendor", "alias"]
# Ends the text of an exploited entry, so the keyword index can pick those out of a common word's matches.
EXPLOITED_WORD = "kev"
WORD = re.compile(r"[^\W_]+")
# Word processors swap in other dashes, and a line may break inside an id.
_TYPESET_CVE = re.compile(
    r"(?i)\bCVE[-\u2010-\u2015\u2212]\n?([0-9]{4})[-\u2010-\u2015\u2212]\n?(?=[0-9]{4})"
)
_PRECEDENCE = {"nvd": 0, "cve": 1, "osv": 2, "kev": 3, "document": 4}
_MAX_TEXT = 20_000
_MAX_HEADLINE_NAMES = 12
_MAX_NAME = 200
_MAX_TITLE = 160


@dataclass(frozen=True, slots=True)
class Facts:
    """What the priority formula reads. These are columns, so thousands can be ranked without parsing."""

    cve: str
    cvss: float | None
    attack_vector: str | None
    published: date | None
    exploited_since: date | None

    def priority(self, *, kev_loaded: bool, today: date, epss: float | None = None) -> Priority:
        published, since = self.published, self.exploited_since
        if published is None and since is not None and (today - since).days >= RECENCY_DAYS:
            # Whatever KEV listed a year ago is at least that old.
            published = since
        return prioritise(
            self.cve,
            cvss=self.cvss,
            exploited=True if since else False if kev_loaded else None,
            published=published,
            attack_vector=self.attack_vector,
            today=today,
            epss=epss,
        )


class Entry:
    """`cve` is a CVE id, or the OSV id of an advisory that has none."""

    def __init__(self, cve: str, advisories: Iterable[Advisory]) -> None:
        self.cve = cve
        self.advisories = sorted(advisories, key=lambda item: (_PRECEDENCE[item.source], item.id))
        live = [item for item in self.advisories if not item.withdrawn]
        self.rejected = any(item.is_rejection for item in self.advisories)
        self.withdrawn = self.rejected or not live
        self.live = live or self.advisories
        # A distribution's notice about many CVEs has one score, date and text, which fit none of them.
        self._own = [item for item in self.live if item.source != "osv" or len(item.cves) <= 1]

    @property
    def scored_by(self) -> Advisory | None:
        return next((item for item in self._own if item.cvss), None)

    @property
    def facts(self) -> Facts:
        cvss = scored.cvss if (scored := self.scored_by) else None
        published = next((item.published for item in self._own if item.published), None)
        since = next((item.exploited_since for item in self.live if item.exploited_since), None)
        return Facts(
            self.cve,
            cvss.score if cvss else None,
            cvss.attack_vector if cvss else None,
            published.date() if published else None,
            since.date() if since else None,
        )

    @property
    def description(self) -> str:
        return next((item.description for item in self._own or self.live if item.description), "")

    @property
    def title(self) -> str:
        title = next((item.title for item in self._own or self.live if item.title), self.description)
        title = " ".join(title[: 2 * _MAX_TITLE].split())
        return title if len(title) <= _MAX_TITLE else f"{title[: _MAX_TITLE - 3]}..."

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(item.source for item in self.advisories))

    @property
    def standing(self) -> list[Advisory]:
        """What is not withdrawn. Rejecting a CVE id withdraws its own records, not another database's."""
        return [
            item
            for item in self.advisories
            if not (item.withdrawn or (self.rejected and item.id == self.cve))
        ]

    def names(self) -> list[tuple[NameKind, str]]:
        found: list[tuple[NameKind, str | None]] = []
        for item in self.live:
            if item.source == "osv":
                found += (("alias", alias) for alias in (item.id, *item.aliases))
            for affected in item.affected:
                found += [("vendor", affected.vendor), *(("product", name) for name in affected.names)]
        return list(dict.fromkeys((kind, plain_name(name)) for kind, name in found if name))

    def text(self, names: Iterable[tuple[NameKind, str]]) -> str:
        """What is searched: a line of names and titles, then each source's description once."""
        sources = self._own or self.live
        products = list(dict.fromkeys(name for kind, name in names if kind != "alias"))[:_MAX_HEADLINE_NAMES]
        headline = " ".join([*products, *dict.fromkeys(item.title for item in sources if item.title)])
        body = "\n".join(dict.fromkeys(item.description for item in sources if item.description))
        # PostgreSQL cannot store a NUL.
        text = f"{' '.join(headline.split())}\n{body}"[:_MAX_TEXT].replace("\0", " ")
        return f"{text}\n{EXPLOITED_WORD}" if any(item.exploited_since for item in self.live) else text


@lru_cache(maxsize=65_536)
def plain_name(name: str) -> str:
    """One spelling for `HTTP Server`, `http_server` and `http-server`."""
    return " ".join(WORD.findall(name[:_MAX_NAME].lower()))


def plain_ids(text: str) -> str:
    return _TYPESET_CVE.sub(r"CVE-\1-", text)


def mentions(name: str, *texts: str) -> bool:
    """Whether the texts have a `plain_name` as whole words."""
    return f" {name} " in f" {' '.join(WORD.findall(' '.join(texts).lower()))} "
