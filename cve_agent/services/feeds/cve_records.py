"""CVE JSON 5 records: what the numbering authority itself published."""

from collections.abc import Mapping, Sequence
from typing import Any

from cve_agent.base.http import Http
from cve_agent.services.feeds.advisory import Advisory, checked_cve, english, reading, tagged
from cve_agent.services.feeds.cve_affected import parse_affected
from cve_agent.services.feeds.cvss import Cvss, from_metric
from cve_agent.services.feeds.settings import FeedSettings

_METRICS = ("cvssV3_1", "cvssV4_0", "cvssV3_0", "cvssV2_0")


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
        return Advisory.from_feed(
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
                "affected": [parse_affected(entry) for entry in cna.get("affected") or ()],
            }
        )


def _every(containers: Sequence[Mapping[str, Any]], key: str) -> list[Any]:
    return [item for container in containers for item in container.get(key) or ()]


def _score(metrics: Sequence[Mapping[str, Any]]) -> Cvss | None:
    return next(
        (from_metric(metric[name]) for name in _METRICS for metric in metrics if name in metric), None
    )
