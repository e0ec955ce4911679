"""Reads feed records from a file, an archive or a folder, one at a time. They are told apart by content."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from cve_agent.base.errors import CollectionError
from cve_agent.services.feeds import csv_stream, json_stream, yaml_stream
from cve_agent.services.feeds.advisory import Advisory, Malformed
from cve_agent.services.feeds.cve_records import parse_cve_record
from cve_agent.services.feeds.epss import EpssScore, parse_epss
from cve_agent.services.feeds.items import Header, Item, Items, Skips
from cve_agent.services.feeds.kev import Catalogue, parse_kev
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.services.feeds.unpacking import File, Unpacking

# All that a database's index says of a record.
_INDEX_KEYS = frozenset({"id", "modified", "aliases"})
_OSV_KEYS = ("modified", "schema_version", "aliases", "affected")
_ADVISORY_KEYS = ("affected", "containers", "configurations")
_NAMED_AS_RECORD = re.compile(r"(^|/)(GHSA-|[A-Z]+-[0-9]|nvdcve-)[^/]*$")
_NO_FEED = "it is not an NVD 2.0, KEV, OSV, CVE 5 or EPSS file; for a lock file or SBOM, use `triage`"
_NO_RECORD = "it is not an NVD 2.0, KEV, OSV, CVE 5 or EPSS record"
_MAX_STRANGERS_IN_A_ROW = 200_000
log = logging.getLogger(__name__)
_Parser = Callable[[Any], Advisory | EpssScore]


class Found(NamedTuple):
    record: Advisory | EpssScore | Catalogue
    size: int
    """In characters, as it was read."""


def read_feed(path: Path, skips: Skips) -> Unpacking[Found]:
    """Odd records and damaged members go to `skips`. Reading raises CollectionError for other damage."""
    return Unpacking(path, partial(_records, skips=skips), skips)


def nothing_read(skips: Skips, what: str) -> Malformed:
    first = f" that can be read; {skips.listed[0]}" if skips.listed else ""
    return Malformed(f"it holds no {what}{first}")


def read_advisories(path: Path, skips: Skips | None = None) -> Iterator[Advisory]:
    """Withdrawn ones too. Raises CollectionError, naming the path, if it is damaged or holds none.

    For a caller that keeps no `skips`, one odd record is damage.
    """
    noted, is_empty = skips or Skips(), True
    try:
        for record, _ in read_feed(path, noted):
            for each in record.entries if isinstance(record, Catalogue) else [record]:
                if isinstance(each, Advisory):
                    is_empty = False
                    yield each
        if is_empty:
            raise nothing_read(noted, "advisories")
        if noted.listed and skips is None:
            raise Malformed(str(noted.listed[0]))
    except CollectionError as error:
        raise Malformed(f"{str(path)[-200:]}: {error}") from None


def _records(file: File, skips: Skips) -> Iterator[Found]:
    catalogue = Catalogue()
    for item in _checked(file):
        if isinstance(item, Header):
            if catalogue.entries:
                yield Found(catalogue.under(item), catalogue.size)
            catalogue = Catalogue()
            continue
        record = skips.parsed(item, _parse, file.place)
        if item.is_listed and (record is None or (isinstance(record, Advisory) and record.source == "kev")):
            catalogue.add(item, record)
        elif record:
            yield Found(record, item.size)
    # What a damaged line listed before its damage is no catalogue.
    yield from (Found(entry, 0) for entry in catalogue.entries)


def _checked(file: File) -> Items:
    """The items of a feed. A member may be something else, and is used only if it is whole."""
    is_stray = file.is_member and not _NAMED_AS_RECORD.search(file.place)
    items = _items(file)
    try:
        start = list(islice(items, 2))
    except csv_stream.OtherTable:
        if is_stray:
            return iter(())
        raise
    # Most members are one record, which need not be read twice.
    is_all = len(start) < 2
    strangers = 0
    for item in chain(start, items):
        if isinstance(item, Item):
            if item.problem or _is_record(item.value, is_stray):
                break
            if (strangers := strangers + 1) == _MAX_STRANGERS_IN_A_ROW:
                return _no_feed(file, is_stray)
    else:
        return _no_feed(file, is_stray) if strangers else iter(())
    if is_all:
        return iter(start)
    for _ in _bounded(items) if file.is_member else ():
        pass
    return _bounded(_items(file))


def _no_feed(file: File, is_stray: bool) -> Items:
    if not is_stray:
        raise Malformed(_NO_FEED)
    log.info("%s is left out: it holds no feed record", file.place[-200:])
    return iter(())


def _bounded(items: Items) -> Items:
    strangers = 0
    for item in items:
        strangers = 0 if isinstance(item, Item) and _parser(item.value) else strangers + 1
        if strangers > _MAX_STRANGERS_IN_A_ROW:
            raise Malformed(f"more than the limit of {_MAX_STRANGERS_IN_A_ROW:,} values in a row are odd")
        yield item


def _items(file: File) -> Items:
    content: Any = file.open()
    start = content.peek(4)
    if start.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in start[:2]:
        raise Malformed("it is not UTF-8 text; save it as UTF-8")
    # As a download that failed leaves it. A feed whose list is empty is whole.
    if len(start) < 1024 and not start.removeprefix(b"\xef\xbb\xbf").strip():
        raise Malformed("it holds no records")
    if file.suffix in (".csv", ".tsv"):
        return csv_stream.items(csv_stream.as_text(content))
    text = json_stream.as_text(content)
    if file.suffix in (".yaml", ".yml"):
        return yaml_stream.items(text)
    return json_stream.line_items(text) if file.suffix in (".jsonl", ".ndjson") else json_stream.items(text)


def _is_record(value: Any, is_stray: bool) -> bool:
    return _parser(value) is not None and not (is_stray and _INDEX_KEYS.issuperset(value))


def _parse(record: Any) -> Advisory | EpssScore:
    if (parser := _parser(record)) is None:
        raise Malformed(_NO_RECORD)
    return parser(record)


def _parser(record: Any) -> _Parser | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("cve"), dict):
        return parse_nvd
    if "cveID" in record:
        return parse_kev
    if "cveMetadata" in record:
        return parse_cve_record
    if "id" in record and "lastModified" in record:
        return lambda bare: parse_nvd({"cve": bare})
    if "id" in record and not record.keys().isdisjoint(_OSV_KEYS):
        return parse_osv
    if "epss" in record:
        return parse_epss
    return None if record.keys().isdisjoint(_ADVISORY_KEYS) else _nameless


def _nameless(_: Any) -> Advisory:
    raise Malformed("it is an advisory without an id")
