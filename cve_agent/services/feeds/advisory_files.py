"""Reads feed records from a file, a zip or a folder, one at a time. They are told apart by content."""

import gzip
import io
import logging
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB
from cve_agent.services.feeds import json_stream, yaml_stream
from cve_agent.services.feeds.advisory import Advisory, Malformed, reading
from cve_agent.services.feeds.cve_records import parse_cve_record
from cve_agent.services.feeds.epss import EpssScore, parse_epss_csv
from cve_agent.services.feeds.kev import parse_kev
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv

_YAML = (".yaml", ".yml")
_RECORD_FILES = (".json", ".jsonl", ".ndjson", *_YAML)
SUFFIXES = frozenset({*_RECORD_FILES, ".csv", ".gz", ".zip"})
_LIST_KEYS = frozenset({"vulnerabilities", "vulns", "data"})
# All that a database's index says of a record.
_INDEX_KEYS = frozenset({"id", "modified", "aliases"})
_OSV_KEYS = ("modified", "schema_version", "aliases", "affected")
_ADVISORY_KEYS = ("affected", "containers", "configurations")
_NO_FEED = "it is not an NVD 2.0, KEV, OSV, CVE 5 or EPSS file; for a lock file or SBOM, use `triage`"
log = logging.getLogger(__name__)
Records = Iterator[tuple[str | None, Advisory | EpssScore]]
"""Each with the key of the list that it stood in."""


def read_advisories(path: Path) -> Iterator[Advisory]:
    """Withdrawn ones too. Raises CollectionError, naming the file, if one is damaged or there is none."""
    is_folder, is_empty = path.is_dir(), True
    for each in advisory_paths(path):
        with _naming(str(each)), each.open("rb") as file:
            for _, record in read_records(file, each.name, is_stray=is_folder):
                if isinstance(record, Advisory):
                    is_empty = False
                    yield record
    if is_empty:
        raise Malformed(f"{path}: it holds no advisories")


def advisory_paths(path: Path) -> Iterator[Path]:
    """The files that `read_advisories` opens, in a fixed order."""
    if not path.is_dir():
        yield path
        return
    visited = set()
    for folder, folders, names in os.walk(path, onerror=_unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if _is_wanted(name, ".zip"))


def read_records(file: IO[bytes], name: str, *, is_stray: bool = False) -> Records:
    """A stray file is one that nobody named, so it may be something else. Raises Malformed."""
    name = name.lower()
    try:
        if name.endswith(".zip"):
            yield from _archive(zipfile.ZipFile(file))
        elif name.endswith(".gz"):
            yield from _records(gzip.open(file), name.removesuffix(".gz"), is_stray)  # noqa: SIM115
        else:
            yield from _records(file, name, is_stray)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, NotImplementedError):
        raise Malformed(f"it is not a whole {Path(name).suffix} file") from None


def _unreadable(error: OSError) -> None:
    raise CollectionError(f"{error.filename}: it cannot be read: {error.strerror}")


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise Malformed(f"{name[-200:]}: {error}") from None
    except OSError as error:
        raise CollectionError(f"{name[-200:]}: it cannot be read: {error.strerror}") from None


def _is_wanted(path: str, *others: str) -> bool:
    # Hidden files are settings, or the ._ companion that macOS adds for each file.
    is_hidden = any(part.startswith(".") and part.strip(".") for part in path.split("/"))
    return not is_hidden and path.lower().removesuffix(".gz").endswith((*_RECORD_FILES, *others))


def _archive(archive: zipfile.ZipFile) -> Records:
    members = [member for member in archive.infolist() if _is_wanted(member.filename)]
    if sum(member.file_size for member in members) > json_stream.MAX_CHARACTERS:
        raise Malformed("it unpacks to more than the limit of 16 GiB")
    if any(member.flag_bits & 1 for member in members):
        raise Malformed("it is encrypted")
    for member in members:
        with _naming(member.filename), archive.open(member) as file:
            yield from read_records(file, member.filename, is_stray=True)


def _records(file: Any, name: str, is_stray: bool) -> Records:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        if name.endswith(".csv"):
            yield from ((None, score) for score in parse_epss_csv(iter(partial(text.readline, MIB), "")))
            return
        known = others = 0
        for key, record in (yaml_stream if name.endswith(_YAML) else json_stream).records(text, _LIST_KEYS):
            is_index = is_stray and isinstance(record, dict) and _INDEX_KEYS.issuperset(record)
            if not is_index and (parsed := _parse(record)):
                known += 1
                yield key, parsed
            else:
                others += 1
            if others and (known or not is_stray):
                raise Malformed(_NO_FEED)
        if others:
            log.warning("skipped %s: it is no feed record", name[-200:])
        elif not known and _is_blank(text):
            raise Malformed("it holds no records")
    finally:
        # Dropping the wrapper would close the file under its owner.
        if not file.closed:
            text.detach()


def _is_blank(text: IO[str]) -> bool:
    """As a download that failed leaves it. A feed whose list is empty is whole."""
    return not text.seekable() or (text.seek(0) == 0 and not text.read(MIB).strip())


def _parse(record: Any) -> Advisory | EpssScore | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("cve"), dict):
        return parse_nvd(record)
    if "cveID" in record:
        return parse_kev(record)
    if "cveMetadata" in record:
        return parse_cve_record(record)
    if "id" in record and "lastModified" in record:
        return parse_nvd({"cve": record})
    if "id" in record and not record.keys().isdisjoint(_OSV_KEYS):
        return parse_osv(record)
    if "epss" in record:
        with reading("an EPSS score"):
            return EpssScore.model_validate(record)
    if not record.keys().isdisjoint(_ADVISORY_KEYS):
        raise Malformed("it holds an advisory without an id")
    return None
