"""FIRST's EPSS: the probability that a CVE is exploited in the next 30 days."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http
from cve_agent.base.schema import Record
from cve_agent.services.feeds import csv_stream
from cve_agent.services.feeds.advisory import checked_cve, reading
from cve_agent.services.feeds.items import Item, Skips
from cve_agent.services.feeds.settings import FeedSettings

# The `cve` parameter holds 2,000 characters, and the longest id has 28.
_IDS_PER_CALL = 65
_MAX_PACKED_BYTES = 64 * MIB
_MAX_BYTES = 128 * MIB


class EpssScore(Record):
    cve: Annotated[str, AfterValidator(checked_cve)]
    epss: float = Field(ge=0, le=1)


def fetch_epss(settings: FeedSettings, cves: Sequence[str]) -> list[EpssScore]:
    """Scores of these CVEs; an unscored one is left out."""
    http = Http(timeout=settings.timeout)
    rows: list[Item] = []
    for start in range(0, len(cves), _IDS_PER_CALL):
        batch = ",".join(map(checked_cve, cves[start : start + _IDS_PER_CALL]))
        document = http.get(settings.epss_url, params={"cve": batch}).json()
        with reading("the EPSS answer"):
            rows += (Item(row, f"row {number}") for number, row in enumerate(document["data"], start + 1))
    return list(_scores(rows, Skips()))


def fetch_all_epss(settings: FeedSettings, skips: Skips | None = None) -> Iterator[EpssScore]:
    """Every score. The download is over when this returns; rows are parsed as they are asked for."""
    packed = io.BytesIO()
    Http(timeout=settings.timeout).download(settings.epss_bulk_url, packed.write, max_bytes=_MAX_PACKED_BYTES)
    packed.seek(0)
    try:
        table = gzip.GzipFile(fileobj=packed).read(_MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise CollectionError("the EPSS file is not a whole gzip file", retryable=True) from None
    if not 0 < len(table) <= _MAX_BYTES:
        raise CollectionError(f"the EPSS file is empty or unpacks to more than {_MAX_BYTES // MIB} MiB")
    return _scores(csv_stream.items(csv_stream.as_text(io.BytesIO(table))), skips or Skips())


def parse_epss(row: Any) -> EpssScore:
    with reading("an EPSS score"):
        return EpssScore.model_validate(row)


def _scores(rows: Iterable[object], skips: Skips) -> Iterator[EpssScore]:
    return filter(None, (skips.parsed(row, parse_epss, "EPSS") for row in rows if isinstance(row, Item)))
