"""What the readers of JSON, YAML and CSV hand on, and the account of what could not be read."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from cve_agent.base.logs import printable
from cve_agent.base.schema import Record
from cve_agent.services.feeds.advisory import Malformed

T = TypeVar("T")
MAX_LISTED = 100
_ID = re.compile(r"[A-Za-z][\w.:-]{0,59}", re.ASCII)
_ID_KEYS = ("cveID", "cveMetadata", "cveId", "id", "cve")
log = logging.getLogger(__name__)


class Item(NamedTuple):
    """One record, not yet parsed."""

    value: Any
    place: str
    size: int = 0
    """In characters."""
    is_listed: bool = False
    """It is in a feed's list or table, so a Header follows."""
    problem: str | None = None
    """Why it cannot be read. The value then holds its id at most."""

    def parsed(self, parse: Callable[[Any], T]) -> T:
        if self.problem:
            raise Malformed(self.problem)
        return parse(self.value)

    @property
    def id(self) -> str | None:
        value = self.value
        while isinstance(value, dict):
            value = next((value[key] for key in _ID_KEYS if key in value), None)
        is_id = isinstance(self.value, dict) and isinstance(value, str) and _ID.fullmatch(value.strip())
        return value.strip() if is_id else None


class Header(NamedTuple):
    """What a feed says beside its list. It comes last, and only if the list was read to its end."""

    fields: dict[str, Any]


Items = Iterator[Item | Header]


class Skipped(Record):
    place: str
    id: str | None = None
    reason: str

    def __str__(self) -> str:
        return f"{self.place}{f' ({self.id})' if self.id else ''}: {self.reason}"

    def announce(self) -> None:
        log.warning("skipped %s", self)


@dataclass
class Skips:
    count: int = 0
    listed: list[Skipped] = field(default_factory=list)
    """The first of them."""
    damaged_files: int = 0
    """Those of them that are whole files of a folder or an archive."""

    def add(self, place: str, reason: object, record_id: str | None = None) -> None:
        self.count += 1
        if self.count <= MAX_LISTED:
            # Not only for the terminal: half a character cannot be written as JSON.
            place, reason = printable(place[-300:]), printable(str(reason)[:300])
            self.listed.append(Skipped(place=place, id=record_id, reason=reason))
            self.listed[-1].announce()
        elif self.count == MAX_LISTED + 1:
            log.warning("more than %d records are skipped; the rest are only counted", MAX_LISTED)

    def parsed(self, item: Item, parse: Callable[[Any], T], within: str) -> T | None:
        """None for an odd record, which is noted."""
        try:
            return item.parsed(parse)
        except Malformed as error:
            self.add(f"{within}, {item.place}", error, item.id)
            return None
