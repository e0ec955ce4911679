"""CVE JSON 5 records: what the numbering authority itself published."""

from collections.abc import Mapping, Sequence
from typing import Any

from cve_agent.base.http import Http
from cve_agent.services.feeds.advisory import Advisory, checked_cve, english, reading, tagged
from cve_agent.services.feeds.cvss import Cvss, from_metric
from cve_agent.services.feeds.settings import FeedSettings

_METRICS = ("cvssV3_1", "cvssV4_0", "cvssV3_0", "cvssV2_0")
_PLACEHOLDERS = frozenset({"", "n/a", "unspecified", "unknown", "*", "-", "0"})


def fetch_cve_record(settings: FeedSettings, cve: str) -> Advisory | None:
    """None for an id that is reserved or unknown."""
    reply = Http(timeout=settings.timeout).get(f"{settings.cve_url}/{checked_cve(cve)}", accept={200, 404})
    return parse_cve_record(reply.json()) if reply.status == 200 else None


def parse_cve_record(record: Mapping[str, Any]) -> Advisory:
    with reading("a CVE record"):
        metadata = record["cveMetadata"]
        cve = checked_cve(metadata["cveId"])
    with reading(f"the CVE record of {cve}"):
        cna = record["containers"]["cna"]
        containers = [cna, *(record["containers"].get("adp") or ())]
        problems = (text for p in _every(containers, "problemTypes") for text in p.get("descriptions") or ())
        return Advisory.model_validate(
            {
                "source": "cve",
                "id": cve,
                "cves": (cve,),
                "title": cna.get("title") or "",
                "description": english(cna.get("descriptions") or cna.get("rejectedReasons") or ()),
                "published": metadata.get("datePublished") or cna.get("datePublic"),
                "modified": metadata.get("dateUpdated"),
                "withdrawn": metadata.get("state") == "REJECTED",
                "cvss": _score(_every(containers, "metrics")),
                "cwes": sorted({problem["cweId"] for problem in problems if problem.get("cweId")}),
                "references": tagged(_every(containers, "references")),
                "affected": [_affected(entry) for entry in cna.get("affected") or ()],
            }
        )


def _every(containers: Sequence[Mapping[str, Any]], key: str) -> list[Any]:
    return [item for container in containers for item in container.get(key) or ()]


def _score(metrics: Sequence[Mapping[str, Any]]) -> Cvss | None:
    return next(
        (from_metric(metric[name]) for name in _METRICS for metric in metrics if name in metric), None
    )


def _given(text: str | None) -> str | None:
    return None if text is None or text.strip().lower() in _PLACEHOLDERS else text.strip()


def _affected(entry: Mapping[str, Any]) -> dict[str, Any]:
    ranges, versions = [], []
    for item in entry.get("versions") or ():
        if item.get("status") != "affected":
            continue
        if "lessThan" in item or "lessThanOrEqual" in item:
            ranges.append(
                {
                    "kind": (item.get("versionType") or "custom").lower(),
                    "repo": entry.get("repo"),
                    "introduced": _given(item.get("version")),
                    "fixed": _given(item.get("lessThan")),
                    "last_affected": _given(item.get("lessThanOrEqual")),
                }
            )
        elif version := _given(item.get("version")):
            versions.append(version)
    return {
        "vendor": _given(entry.get("vendor")),
        "product": _given(entry.get("product")) or _given(entry.get("packageName")),
        "ranges": ranges,
        "versions": versions,
    }
