"""FIRST's EPSS: the probability that a CVE is exploited in the next 30 days."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence

from pydantic import Field

from cve_agent.errors import CollectionError
from cve_agent.feeds.advisory import checked_cve, reading
from cve_agent.feeds.settings import FeedSettings
from cve_agent.http import MIB, Http
from cve_agent.schema import Record

# The `cve` parameter holds 2,000 characters, and the longest id has 28.
_IDS_PER_CALL = 65
_MAX_PACKED_BYTES = 64 * MIB
_MAX_BYTES = 128 * MIB


class EpssScore(Record):
    cve: str
    epss: float = Field(ge=0, le=1)
    percentile: float = Field(ge=0, le=1)


def fetch_epss(settings: FeedSettings, cves: Sequence[str]) -> list[EpssScore]:
    """Scores of these CVEs; an unscored one is left out."""
    http = Http(timeout=settings.timeout)
    scores: list[EpssScore] = []
    for start in range(0, len(cves), _IDS_PER_CALL):
        batch = ",".join(map(checked_cve, cves[start : start + _IDS_PER_CALL]))
        document = http.get(settings.epss_url, params={"cve": batch}).json()
        with reading("the EPSS answer"):
            scores += map(EpssScore.model_validate, document["data"])
    return scores


def fetch_all_epss(settings: FeedSettings) -> Iterator[EpssScore]:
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
    return _rows(table)


def _rows(table: bytes) -> Iterator[EpssScore]:
    lines = (line for line in io.TextIOWrapper(io.BytesIO(table), "utf-8-sig") if not line.startswith("#"))
    with reading("the EPSS file"):
        yield from map(EpssScore.model_validate, csv.DictReader(lines))
