"""OSV: advisories by id, and by the package version that they affect."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import Http
from cve_agent.base.identifiers import CVE_ID
from cve_agent.services.feeds.advisory import Advisory, reading
from cve_agent.services.feeds.cvss import Cvss, from_vector
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.osv_affected import parse_affected
from cve_agent.services.feeds.settings import FeedSettings

_QUERIES_PER_CALL = 1000
_MAX_PAGES = 50
_MAX_ALIASES = 4
# A language's own database holds the package names and versions.
_LANGUAGE_DATABASES = ("GHSA-", "GO-", "RUSTSEC-", "PYSEC-")
_ALIASES_IN_404 = re.compile(rb"aliases were:([\w ,.:-]*)")
_SEVERITIES = ("CVSS_V3", "CVSS_V4", "CVSS_V2")


class Osv:
    def __init__(self, settings: FeedSettings) -> None:
        self._url = settings.osv_url
        self._http = Http(timeout=settings.timeout)

    def get(self, advisory_id: str) -> Advisory | None:
        """The record with this id (a CVE, GHSA, GO or other id), or None."""
        return self._fetch(advisory_id)[0]

    def with_aliases(self, advisory_id: str) -> list[Advisory]:
        """Its record and those of language databases. Where it has none, OSV's refusal names the others."""
        own, aliases = self._fetch(advisory_id)
        names = [name for name in aliases if name.startswith(_LANGUAGE_DATABASES)]
        if own is None:
            names += [name for name in aliases if name not in names and not CVE_ID.fullmatch(name)]
        return [each for each in (own, *map(self.get, names[:_MAX_ALIASES])) if each]

    def _fetch(self, advisory_id: str) -> tuple[Advisory | None, Sequence[str]]:
        reply = self._http.get(f"{self._url}/vulns/{quote(advisory_id, safe='')}", accept={200, 404})
        if reply.status == 200:
            advisory = parse_osv(reply.json())
            return advisory, advisory.aliases
        listed = _ALIASES_IN_404.search(reply.body)
        return None, re.findall(r"\w+-[\w.:-]*\w", listed[1].decode()) if listed else ()

    def affecting(self, dependencies: Sequence[Dependency]) -> dict[Dependency, list[str]]:
        """The ids of the advisories that affect each dependency."""
        found: dict[Dependency, list[str]] = {dependency: [] for dependency in dependencies}
        unique = list(found)
        for start in range(0, len(unique), _QUERIES_PER_CALL):
            self._query(unique[start : start + _QUERIES_PER_CALL], found)
        return found

    def _query(self, batch: Sequence[Dependency], found: dict[Dependency, list[str]]) -> None:
        pending: dict[Dependency, dict[str, str]] = {dependency: {} for dependency in batch}
        for _ in range(_MAX_PAGES):
            queries = [
                {"package": {"name": item.name, "ecosystem": item.ecosystem}, "version": item.version, **page}
                for item, page in pending.items()
            ]
            document = self._http.request("POST", f"{self._url}/querybatch", json={"queries": queries}).json()
            with reading("OSV's answer"):
                results = list(zip(pending, document["results"], strict=True))
                pending = {}
                for dependency, result in results:
                    found[dependency] += (str(item["id"]) for item in result.get("vulns") or ())
                    if token := result.get("next_page_token"):
                        pending[dependency] = {"page_token": token}
            if not pending:
                return
        raise CollectionError(f"OSV's answer did not end after {_MAX_PAGES} pages")


def parse_osv(record: Mapping[str, Any]) -> Advisory:
    with reading("an OSV record"):
        own_id = record["id"].strip()
    with reading(f"the OSV record {own_id[:60]}"):
        aliases = record.get("aliases") or ()
        # `upstream` names what a distribution's record repackages; `related` names other flaws.
        choices = ([own_id], aliases, record.get("upstream") or ())
        cves = next(
            filter(None, ({name.upper() for name in each if CVE_ID.fullmatch(name)} for each in choices)), ()
        )
        affected = record.get("affected") or ()
        return Advisory.from_feed(
            {
                "source": "osv",
                "id": own_id,
                "cves": sorted(cves),
                "aliases": aliases,
                "title": record.get("summary") or "",
                "description": (record.get("details") or "").strip(),
                "published": record.get("published"),
                "modified": record.get("modified"),
                "withdrawn": bool(record.get("withdrawn")),
                "cvss": _score([s for part in (record, *affected) for s in part.get("severity") or ()]),
                "cwes": (record.get("database_specific") or {}).get("cwe_ids") or (),
                "references": [
                    {"url": reference["url"], "tags": [reference.get("type", "web").lower()]}
                    for reference in record.get("references") or ()
                ],
                "affected": [parse_affected(entry) for entry in affected],
            }
        )


def _score(severities: Sequence[Mapping[str, str]]) -> Cvss | None:
    vectors = (item["score"] for kind in _SEVERITIES for item in severities if item.get("type") == kind)
    return next(filter(None, map(from_vector, vectors)), None)
