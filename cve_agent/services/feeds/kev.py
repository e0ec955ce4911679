"""CISA's catalogue of known exploited vulnerabilities."""

import re
from collections.abc import Mapping
from typing import Any

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import Http
from cve_agent.services.feeds.advisory import Advisory, checked_cve, reading
from cve_agent.services.feeds.settings import FeedSettings

_URL = re.compile(r"https?://[^\s;]+")


def fetch_kev(settings: FeedSettings) -> list[Advisory]:
    """The whole catalogue. A short or empty one is a failure: it would read as "not exploited"."""
    document = Http(timeout=settings.timeout).get(settings.kev_url).json()
    with reading("the KEV catalogue"):
        entries = [parse_kev(entry) for entry in document["vulnerabilities"]]
        if not entries or len(entries) < int(document.get("count", 0)):
            raise CollectionError("the KEV catalogue arrived incomplete", retryable=True)
    return entries


def parse_kev(entry: Mapping[str, Any]) -> Advisory:
    """One entry of `vulnerabilities`."""
    with reading("a KEV entry"):
        cve = checked_cve(entry["cveID"])
    with reading(f"KEV's entry for {cve}"):
        vendor, product, title, description, notes = (
            (entry.get(key) or "").strip()
            for key in ("vendorProject", "product", "vulnerabilityName", "shortDescription", "notes")
        )
        return Advisory.model_validate(
            {
                "source": "kev",
                "id": cve,
                "cves": (cve,),
                "title": title,
                "description": description,
                "exploited_since": entry["dateAdded"].strip(),
                "cwes": entry.get("cwes") or (),
                "references": [{"url": url} for url in _URL.findall(notes)],
                "affected": [{"vendor": vendor or None, "product": product or None}],
            }
        )
