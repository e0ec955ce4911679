"""CISA's catalogue of known exploited vulnerabilities."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http, safe_url
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.moments import parse_moment
from cve_agent.services.feeds import json_stream
from cve_agent.services.feeds.advisory import LAST_YEAR, Advisory, Malformed, checked_cve, reading
from cve_agent.services.feeds.items import Header, Item, Skips
from cve_agent.services.feeds.settings import FeedSettings

_URL = re.compile(r"https?://[^\s;]+")
# A catalogue is held whole, because its date may come last. CISA's is a twentieth of this.
_MAX_ENTRIES, _MAX_CHARACTERS = 50_000, 40 * MIB


@dataclass
class Catalogue:
    entries: list[Advisory] = field(default_factory=list)
    odd: set[str] = field(default_factory=set)
    """The CVEs whose entries cannot be read."""
    has_nameless: bool = False
    """An odd entry may be any CVE's."""
    received: int = 0
    size: int = 0
    count: int | None = None
    """What it says that it holds."""
    released: datetime | None = None

    def add(self, item: Item, entry: Advisory | None) -> None:
        self.received += 1
        if entry:
            self.entries.append(entry)
            self.size += item.size
        elif (named := cve_ids(item.id or "")) and len(self.odd) < _MAX_ENTRIES:
            self.odd.update(named)
        else:
            self.has_nameless = True
        if len(self.entries) > _MAX_ENTRIES or self.size > _MAX_CHARACTERS:
            raise Malformed(
                f"it is larger than the limit of {_MAX_ENTRIES:,} entries"
                f" or {_MAX_CHARACTERS // MIB} MiB for a KEV catalogue"
            )

    def under(self, header: Header) -> Self:
        count = released = None
        with suppress(Malformed), reading("its count"):
            count = int(header.fields["count"])
        with suppress(Malformed), reading("its date"):
            moment = parse_moment(header.fields["dateReleased"])
            released = moment if 2000 < moment.year <= LAST_YEAR else None
        return replace(self, count=count, released=released)

    @property
    def is_short(self) -> bool:
        return self.received < (self.count or 0)

    @property
    def is_table(self) -> bool:
        """Like the CSV, it has neither a date nor a count, so only its latest entry shows its age."""
        return self.released is None and self.count is None and not self.has_nameless

    @property
    def is_whole(self) -> bool:
        """Whether it shows that a CVE which it does not name was not listed when it was released."""
        return self.received == self.count and not self.has_nameless


def fetch_catalogue(settings: FeedSettings, skips: Skips) -> Catalogue:
    """A short or empty one is a failure: it would read as "not exploited"."""
    reply, catalogue = Http(timeout=settings.timeout).get(settings.kev_url), Catalogue()
    try:
        for item in json_stream.items(json_stream.as_text(io.BytesIO(reply.body))):
            if isinstance(item, Header):
                catalogue = catalogue.under(item)
            elif item.is_listed:
                catalogue.add(item, skips.parsed(item, parse_kev, "KEV"))
    except Malformed as error:
        raise Malformed(f"{safe_url(reply.url)} sent no KEV catalogue: {error}") from None
    if not catalogue.entries or catalogue.is_short:
        raise CollectionError("the KEV catalogue arrived incomplete", retryable=True)
    return catalogue


def parse_kev(entry: Mapping[str, Any]) -> Advisory:
    """One entry of `vulnerabilities`."""
    with reading("a KEV entry"):
        cve = checked_cve(entry["cveID"])
    with reading(f"KEV's entry for {cve}"):
        vendor, product, title, description, notes = (
            (entry.get(key) or "").strip()
            for key in ("vendorProject", "product", "vulnerabilityName", "shortDescription", "notes")
        )
        return Advisory.from_feed(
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
