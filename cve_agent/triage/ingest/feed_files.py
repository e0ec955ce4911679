"""NVD, KEV, OSV, CVE and EPSS files, which load without a model."""

import gzip
import io
import logging
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Advisory, Malformed, reading
from cve_agent.services.feeds.cve_records import parse_cve_record
from cve_agent.services.feeds.epss import EpssScore, parse_epss_csv
from cve_agent.services.feeds.kev import parse_kev
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.triage.ingest import json_stream
from cve_agent.triage.progress import Counts, Progress
from cve_agent.triage.store import KevState, Store
from cve_agent.triage.writer import batches, read_state

SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".csv", ".gz", ".zip"})
_LIST_KEYS = frozenset({"vulnerabilities", "vulns", "data"})
log = logging.getLogger(__name__)
_Records = Iterator[tuple[str | None, Advisory | EpssScore]]


class _NoFeed(Malformed):
    pass


def load_feed_file(store: Store, path: Path, progress: Progress) -> Counts:
    """All of the file, or nothing."""
    counts = Counts()
    kev_dates: set[datetime] = set()
    with path.open("rb") as file, store.writing() as writer:
        size = path.stat().st_size or 1
        for batch in batches(_unpacked(file, path)):
            counts += writer.put(item for _, item in batch if isinstance(item, Advisory))
            if scores := [item for _, item in batch if isinstance(item, EpssScore)]:
                counts += writer.put_epss(scores)
            # A lone KEV entry says nothing about other CVEs; a catalogue does.
            kev_dates.update(
                item.exploited_since
                for key, item in batch
                if key and isinstance(item, Advisory) and item.source == "kev" and item.exploited_since
            )
            progress(str(counts), file.tell() / size)
        if not counts.fetched:
            raise Malformed("it holds no records")
        known = read_state(writer.connection, "kev", KevState)
        if kev_dates and (known is None or known.as_of < max(kev_dates)):
            writer.set_state("kev", KevState(as_of=max(kev_dates)))
    return counts


def _unpacked(file: IO[bytes], path: Path) -> _Records:
    suffix, table = path.suffix.lower(), path.name.lower().endswith((".csv", ".csv.gz"))
    try:
        if suffix == ".zip":
            yield from _archive(zipfile.ZipFile(file))
        elif suffix == ".gz":
            yield from _records(gzip.open(file), table)  # noqa: SIM115 - the caller closes the file
        else:
            yield from _records(file, table)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, NotImplementedError):
        raise Malformed(f"it is not a whole {suffix} file") from None


def _archive(archive: zipfile.ZipFile) -> _Records:
    # macOS adds a hidden ._ companion for each file that it zips.
    members = [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(".json") and not Path(member.filename).name.startswith(".")
    ]
    if sum(member.file_size for member in members) > json_stream.MAX_CHARACTERS:
        raise Malformed("it unpacks to more than the limit of 16 GiB")
    if any(member.flag_bits & 1 for member in members):
        raise Malformed("it is encrypted")
    for member in members:
        try:
            with archive.open(member) as file:
                yield from _records(file)
        except _NoFeed:
            log.warning("skipped %s: it is no feed record", member.filename[:200])
        except Malformed as error:
            raise Malformed(f"{member.filename[:200]}: {error}") from None


def _records(file: Any, table: bool = False) -> _Records:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        if table:
            yield from ((None, score) for score in parse_epss_csv(iter(partial(text.readline, MIB), "")))
        else:
            yield from ((key, _parse(record)) for key, record in json_stream.records(text, _LIST_KEYS))
    finally:
        # Dropping the wrapper would close the file under its owner.
        if not file.closed:
            text.detach()


def _parse(record: Any) -> Advisory | EpssScore:
    if isinstance(record, dict):
        if isinstance(record.get("cve"), dict) and "id" in record["cve"]:
            return parse_nvd(record)
        if "cveID" in record:
            return parse_kev(record)
        if "cveMetadata" in record:
            return parse_cve_record(record)
        if "id" in record and "lastModified" in record:
            return parse_nvd({"cve": record})
        if "id" in record and not record.keys().isdisjoint(("modified", "schema_version", "aliases")):
            return parse_osv(record)
        if "epss" in record:
            with reading("an EPSS score"):
                return EpssScore.model_validate(record)
    raise _NoFeed("it is not an NVD 2.0, KEV, OSV, CVE 5 or EPSS file; for a lock file or SBOM, use `triage`")
