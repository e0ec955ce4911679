"""Reads EPSS's and KEV's tables, as they are published and as a spreadsheet saves them, as their JSON."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice
from typing import Any, TextIO

from cve_agent.base.http import MIB
from cve_agent.base.moments import parse_moment
from cve_agent.services.feeds.advisory import Malformed
from cve_agent.services.feeds.items import Header, Item, Items

_KEV = ("cveID", "vendorProject", "product", "vulnerabilityName", "dateAdded", "shortDescription", "dueDate")
_COLUMNS = {name.lower(): name for name in (*_KEV, "notes", "cwes", "cve", "epss")}
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MAX_ROW = MIB
# Whether the day or the month comes first is settled by the first rows that show it.
_ROWS_FOR_DATES, _CHARACTERS_FOR_DATES = 5000, 8 * MIB
_SHORT_DATE = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?: .*)?")

# A spreadsheet's date without its format: the days since this one.
_SERIAL, _DAY_ZERO = re.compile(r"([3-7][0-9]{4})(\.0*)?"), date(1899, 12, 30)


class OtherTable(Malformed):
    """A table of something else."""


def as_text(file: Any) -> TextIO:
    """A spreadsheet may save in a code page. What matters in these tables is ASCII."""
    return io.TextIOWrapper(file, "utf-8-sig", "replace")


def items(file: TextIO) -> Items:
    """Raises Malformed if the file ends within a row."""
    lines = _Lines(file)
    header, delimiter = _header(lines)
    if "cveID" in header:
        yield from _kev(_rows(lines, header, delimiter))
    else:
        lines.spans_lines = False
        yield from map(_epss, _rows(lines, header, delimiter))
    yield Header({})


class _OddRow(Exception):
    pass


class _Lines(Iterator[str]):
    """Feeds the CSV parser, which would hold a row of any length."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.number = self.row_size = 0
        self.spans_lines, self.has_ended = True, False

    def __next__(self) -> str:
        if self.row_size and not self.spans_lines:
            raise _OddRow("a quote in it is not closed")
        line = rest = self._file.readline(_MAX_ROW)
        while len(rest) == _MAX_ROW and not rest.endswith("\n"):
            rest = self._file.readline(_MAX_ROW)
        self.has_ended = not rest.endswith("\n")
        if not line:
            raise StopIteration
        self.number, self.row_size = self.number + 1, self.row_size + len(line)
        if self.row_size >= _MAX_ROW:
            raise _OddRow(f"it is larger than the limit of {_MAX_ROW // MIB} MiB for a row")
        return line


def _header(lines: _Lines) -> tuple[list[str], str]:
    try:
        for line in islice(lines, _LINES_ABOVE_HEADER):
            if "\0" in line:
                raise Malformed("it is not UTF-8 text; save it as UTF-8")
            for delimiter in _DELIMITERS:
                names = [
                    _COLUMNS.get(re.sub(r"[\W_]", "", name).lower(), "") for name in line.split(delimiter)
                ]
                if {"cve", "epss"} <= set(names) or {"cveID", "dateAdded"} <= set(names):
                    return names, delimiter
    except _OddRow as error:
        raise Malformed(f"its header cannot be read: {error}") from None
    raise OtherTable("it is neither EPSS's table, headed `cve,epss`, nor KEV's, with `cveID` and `dateAdded`")


def _rows(lines: _Lines, header: list[str], delimiter: str) -> Iterator[Item]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    needed = max(
        number for number, name in enumerate(header, 1) if name in ("cve", "epss", "cveID", "dateAdded")
    )
    while True:
        lines.row_size, place, problem = 0, f"line {lines.number + 1}", None
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except (csv.Error, _OddRow) as error:
            cells, problem = [], str(error)
        if not problem and (not any(cells) or cells[0].startswith(("#", "```"))):
            continue
        if lines.has_ended and (problem or len(cells) < len(header)):
            raise Malformed(f"the CSV is damaged at {place}: it ends early")
        if not problem and (len(cells) < needed or any(cells[len(header) :])):
            problem = f"it has {len(cells)} cells, and the header {len(header)}"
        yield Item(dict(zip(header, cells, strict=False)), place, lines.row_size, True, problem)


def _epss(row: Item) -> Item:
    if not row.problem:
        row.value["epss"] = row.value["epss"].replace(",", ".")
    return row


def _kev(rows: Iterator[Item]) -> Iterator[Item]:
    held, size = [], 0
    for row in rows:
        held.append(row)
        if len(held) == _ROWS_FOR_DATES or (size := size + row.size) > _CHARACTERS_FOR_DATES:
            break
    orders = _orders(held)
    for part in (held, rows):
        yield from (row if row.problem else _kev_entry(row, orders) for row in part)


def _orders(rows: list[Item]) -> set[bool]:
    """For each order that the table's dates allow, whether the day comes first."""
    shown = set()
    for cell in (row.value.get(name, "") for row in rows for name in ("dateAdded", "dueDate")):
        if found := _SHORT_DATE.fullmatch(cell):
            is_day = [12 < int(found[part]) <= 31 for part in (1, 3)]
            shown |= {True} if found[2] == "." else {is_day[0]} if is_day[0] != is_day[1] else set()
    return shown or {True, False}


def _kev_entry(row: Item, orders: set[bool]) -> Item:
    text = row.value["dateAdded"]
    try:
        days = {_day(text, is_day_first) for is_day_first in orders if _fits(text, is_day_first)}
    except ValueError:
        days = set()
    if len(days) != 1:
        fault = "can be read in two ways" if days else "is not a date"
        return row._replace(problem=f"{text[:40]!r} {fault}; write it like 2026-03-04")
    cwes = re.findall(r"CWE-[0-9]+", row.value.get("cwes", ""))
    return row._replace(value=row.value | {"dateAdded": days.pop().isoformat(), "cwes": cwes})


def _fits(text: str, is_day_first: bool) -> bool:
    found = _SHORT_DATE.fullmatch(text)
    return not found or int(found[3 if is_day_first else 1]) <= 12


def _day(text: str, is_day_first: bool) -> date:
    if serial := _SERIAL.fullmatch(text):
        return _DAY_ZERO + timedelta(days=int(serial[1]))
    if not (found := _SHORT_DATE.fullmatch(text)):
        return parse_moment(text).date()
    first, second, year = (int(found[part]) for part in (1, 3, 4))
    month, day = (second, first) if is_day_first else (first, second)
    return date(year + 2000 * (year < 100), month, day)
