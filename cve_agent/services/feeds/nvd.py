"""NVD's CVE API 2.0."""

import io
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http, Response, retry_after
from cve_agent.base.retry import Throttled
from cve_agent.base.versions import is_wildcard
from cve_agent.services.feeds import json_stream
from cve_agent.services.feeds.advisory import Advisory, Malformed, checked_cve, english, reading, tagged
from cve_agent.services.feeds.cve_affected import parse_affected
from cve_agent.services.feeds.cvss import Cvss, from_metric
from cve_agent.services.feeds.items import Header, Skips
from cve_agent.services.feeds.settings import FeedSettings

NOTICE = "This product uses the NVD API but is not endorsed or certified by the NVD."
MAX_WINDOW = timedelta(days=120)
PAGE_SIZE = 2000
_IDS_PER_CALL = 100
_KEYWORD_RESULTS = 200
# We count a call as it leaves, and NVD when it arrives.
_PERIOD_MARGIN = 1.05
_MAX_PAGE_BYTES = 128 * MIB
# 3.1 first: most records have it, so scores stay comparable.
_METRICS = ("cvssMetricV31", "cvssMetricV40", "cvssMetricV30", "cvssMetricV2")
_CPE_SEPARATOR = re.compile(r"(?<!\\):")


@dataclass(frozen=True)
class Page:
    advisories: list[Advisory]
    received: int
    """Malformed records included, so it is what the next page's index advances by."""
    total: int
    skips: Skips


class Nvd:
    """Keeps within NVD's rate limit, so use one client for all the calls of a run, from any thread."""

    def __init__(self, settings: FeedSettings, api_key: str | None = None) -> None:
        # Imported here: it is slow to load, and reading NVD's files needs no limiter.
        from pyrate_limiter import InMemoryBucket, Limiter, Rate, SingleBucketFactory

        self._url = settings.nvd_url
        self._period = settings.nvd_rate_seconds
        self._quiet_until = 0.0
        self._http = Http(headers={"apiKey": api_key} if api_key else None, timeout=settings.timeout)
        rate = Rate(50 if api_key else 5, max(1, round(self._period * _PERIOD_MARGIN * 1000)))
        # Leaking would take a thread per client, to free a few bytes per call.
        self._limiter = Limiter(SingleBucketFactory(InMemoryBucket([rate]), schedule_leak=False))

    def lookup(self, cves: Sequence[str]) -> list[Advisory]:
        """The records that NVD has; an unknown id is left out."""
        found = []
        for start in range(0, len(cves), _IDS_PER_CALL):
            batch = [checked_cve(cve) for cve in cves[start : start + _IDS_PER_CALL]]
            found += self._page({"cveIds" if len(batch) > 1 else "cveId": ",".join(batch)}).advisories
        return found

    def search(self, words: str) -> list[Advisory]:
        """The newest records whose description has all the words."""
        query = {"keywordSearch": words, "resultsPerPage": _KEYWORD_RESULTS}
        page = self._page(query)
        if page.total > page.received:
            page = self._page(query, page.total - page.received)
        return page.advisories

    def modified(self, start: datetime, end: datetime, index: int = 0) -> Page:
        """One page of the records last changed in a window, both ends included."""
        window = {"lastModStartDate": _stamp(start), "lastModEndDate": _stamp(end)}
        return self._page({**window, "resultsPerPage": PAGE_SIZE}, index)

    def _page(self, query: Mapping[str, object], index: int = 0) -> Page:
        reply = self._get({**query, "startIndex": index})
        advisories, received, header, skips = [], 0, dict[str, Any](), Skips()
        try:
            for item in json_stream.items(json_stream.as_text(io.BytesIO(reply.body))):
                if isinstance(item, Header):
                    header = item.fields
                elif item.is_listed:
                    received += 1
                    # One odd record must not stop every later sync at this page.
                    if advisory := skips.parsed(item, parse_nvd, f"NVD's page from {index}"):
                        advisories.append(advisory)
        except Malformed as error:
            # Under load NVD cuts its JSON off.
            raise CollectionError(f"NVD's answer cannot be read: {error}", retryable=True) from None
        with reading("NVD's answer"):
            total = int(header["totalResults"])
        if not received and index < total:
            raise CollectionError("NVD sent an empty page before the end of its results", retryable=True)
        return Page(advisories, received, total, skips)

    def _get(self, query: Mapping[str, object]) -> Response:
        # A refusal holds for every thread, and for the next question once this one has had all its tries.
        if (wait := self._quiet_until - time.monotonic()) > 0:
            time.sleep(wait)
        if self._period:
            self._limiter.try_acquire()
        accept = {200, 403, 404, 429}
        reply = self._http.get(self._url, params=query, accept=accept, max_bytes=_MAX_PAGE_BYTES)
        message = reply.headers.get("message", "")[:200]
        if reply.status != 429 and "apikey" in message.lower():
            raise reply.error("the key is refused; check NVD_API_KEY", retryable=False)
        if reply.status in (403, 429):
            raise self._throttled(reply)
        if reply.status != 200:
            raise reply.error(message)
        return reply

    def _throttled(self, reply: Response) -> Throttled:
        """NVD's Retry-After is absent or 0, and a try within the period would be refused too."""
        self._quiet_until = time.monotonic() + self._period
        error = Throttled(
            f"NVD is throttling (HTTP {reply.status})",
            retryable=True,
            retry_after=max(retry_after(reply.headers) or 0, self._period),
            status=reply.status,
        )
        error.period = self._period
        return error


def parse_nvd(item: Mapping[str, Any]) -> Advisory:
    """One entry of `vulnerabilities`."""
    with reading("an NVD record"):
        record = item["cve"]
        cve = checked_cve(record["id"])
    with reading(f"NVD's record of {cve}"):
        weaknesses = (text["value"] for w in record.get("weaknesses") or () for text in w["description"])
        stated = (
            entry for source in record.get("affected") or () for entry in source.get("affectedData") or ()
        )
        return Advisory.from_feed(
            {
                "source": "nvd",
                "id": cve,
                "cves": (cve,),
                "title": record.get("cisaVulnerabilityName") or "",
                "description": english(record.get("descriptions") or ()),
                "published": record.get("published"),
                "modified": record.get("lastModified"),
                "withdrawn": record.get("vulnStatus") == "Rejected",
                "exploited_since": record.get("cisaExploitAdd"),
                "cvss": _score(record.get("metrics") or {}),
                "cwes": sorted({cwe for cwe in weaknesses if cwe.startswith("CWE-")}),
                "references": tagged(record.get("references") or ()),
                "affected": [*_configured(record.get("configurations") or ()), *map(parse_affected, stated)],
            }
        )


def _score(metrics: Mapping[str, Any]) -> Cvss | None:
    for name in _METRICS:
        if scores := metrics.get(name):
            best = max(scores, key=lambda s: (s.get("type") == "Primary", s["cvssData"]["baseScore"]))
            return from_metric(best["cvssData"])
    return None


def _configured(configurations: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    products: dict[tuple[str, str], dict[str, Any]] = {}
    for configuration in configurations:
        nodes = configuration.get("nodes") or ()
        for match in (match for node in nodes for match in node.get("cpeMatch") or ()):
            if not match.get("vulnerable"):
                continue
            vendor, product, version = _cpe_names(match["criteria"])
            entry = products.setdefault(
                (vendor, product), {"vendor": vendor, "product": product, "ranges": [], "versions": []}
            )
            bounds = {
                # Taking an excluded start as affected errs on the safe side, by one version.
                "introduced": match.get("versionStartIncluding") or match.get("versionStartExcluding"),
                "fixed": match.get("versionEndExcluding"),
                "last_affected": match.get("versionEndIncluding"),
            }
            if version in ("*", "-"):
                entry["ranges"].append(bounds)
            elif is_wildcard(version):
                entry["ranges"].append({"introduced": version, "last_affected": version})
            else:
                entry["versions"].append(version)
    return list(products.values())


def _cpe_names(cpe: str) -> list[str]:
    if "\\" not in cpe:
        return cpe.split(":", 6)[3:6]
    return [part.replace("\\", "") for part in _CPE_SEPARATOR.split(cpe)[3:6]]


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")
