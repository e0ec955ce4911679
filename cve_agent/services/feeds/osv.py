"""OSV: advisories by id, and by the package version that they affect."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import Http
from cve_agent.base.identifiers import CVE_ID
from cve_agent.services.feeds.advisory import Advisory, reading
from cve_agent.services.feeds.cvss import Cvss, from_vector
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.settings import FeedSettings

_QUERIES_PER_CALL = 1000
_MAX_PAGES = 50
_SEVERITIES = ("CVSS_V3", "CVSS_V4", "CVSS_V2")


class Osv:
    def __init__(self, settings: FeedSettings) -> None:
        self._url = settings.osv_url
        self._http = Http(timeout=settings.timeout)

    def get(self, advisory_id: str) -> Advisory | None:
        """The record with this id (a CVE, GHSA, GO or other id), or None."""
        reply = self._http.get(f"{self._url}/vulns/{quote(advisory_id, safe='')}", accept={200, 404})
        return parse_osv(reply.json()) if reply.status == 200 else None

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
        aliases = [*(record.get("aliases") or ()), *(record.get("upstream") or ())]
        names = [own_id] if CVE_ID.fullmatch(own_id) else aliases
        affected = record.get("affected") or ()
        return Advisory.model_validate(
            {
                "source": "osv",
                "id": own_id,
                "cves": sorted({name.upper() for name in names if CVE_ID.fullmatch(name)}),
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
                "affected": [_affected(entry) for entry in affected],
            }
        )


def _score(severities: Sequence[Mapping[str, str]]) -> Cvss | None:
    vectors = (item["score"] for kind in _SEVERITIES for item in severities if item.get("type") == kind)
    return next(filter(None, map(from_vector, vectors)), None)


def _affected(entry: Mapping[str, Any]) -> dict[str, Any]:
    package = entry.get("package") or {}
    return {
        "product": package.get("name"),
        "ecosystem": package.get("ecosystem"),
        "ranges": [span for item in entry.get("ranges") or () for span in _spans(item)],
        "versions": entry.get("versions") or (),
        "imports": _imports(package.get("name"), entry.get("ecosystem_specific") or {}),
    }


def _imports(name: str | None, specific: Mapping[str, Any]) -> list[dict[str, Any]]:
    if functions := (specific.get("affects") or {}).get("functions"):
        return [{"path": name, "symbols": functions}]
    listed = specific.get("imports") or ()
    return [{"path": each["path"], "symbols": each.get("symbols") or ()} for each in listed]


def _spans(item: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Pairs the events as listed. OSV does not promise their order, so only the bounds are certain."""
    base = {"kind": item["type"].lower(), "repo": item.get("repo")}
    spans: list[dict[str, Any]] = []
    start: dict[str, Any] = base
    is_open = False
    for event in item["events"]:
        if "introduced" in event:
            start = {**base, "introduced": None if event["introduced"] == "0" else event["introduced"]}
            spans.append(start)
            is_open = True
        elif end := {key: event[key] for key in ("fixed", "last_affected") if key in event}:
            if is_open:
                spans.pop()
            spans.append({**start, **end})
            is_open = False
    return spans
