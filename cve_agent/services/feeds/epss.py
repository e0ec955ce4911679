"""FIRST's EPSS: the probability that a CVE is exploited in the next 30 days."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http
from cve_agent.base.schema import Record
from cve_agent.services.feeds.advisory import Malformed, checked_cve, reading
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
    return parse_epss_csv(io.TextIOWrapper(io.BytesIO(table), "utf-8-sig", errors="replace"))


def parse_epss_csv(lines: Iterable[str]) -> Iterator[EpssScore]:
    rows = csv.reader(line for line in lines if line.strip(", \t\r\n") and not line.startswith("#"))
    try:
        header = [name.strip().lower() for name in next(rows, ())]
        if not {"cve", "epss"}.issubset(header):
            raise Malformed(
                "the only CSV that is read is EPSS's, comma-separated and headed `cve,epss,percentile`"
            )
        for row in rows:
            with reading(f"the EPSS row of {row[0][:40]}"):
                score = EpssScore.model_validate(dict(zip(header, row, strict=True)))
            yield score
    except csv.Error as error:
        raise Malformed(f"the CSV is damaged: {error}") from None
