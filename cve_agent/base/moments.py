"""Dates as Jira sends them and as people type them."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated

from dateutil import parser
from pydantic import BeforeValidator


def parse_moment(value: object) -> datetime:
    """An aware time; UTC where no zone is given. Raises ValueError rather than guess."""
    moment = value if isinstance(value, datetime) else _parse(str(value).strip())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    # Two readings that differ in every assumption agree only if the text needs none.
    year_first = text[:4].isdecimal()
    assumptions = (
        (False, datetime(2000, 1, 1, tzinfo=UTC)),
        (not year_first, datetime(2004, 3, 3, tzinfo=UTC)),
    )
    try:
        first, second = (
            parser.parse(text[:80], dayfirst=day_first, default=default, tzinfos=_zone)
            for day_first, default in assumptions
        )
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a date; write it like 2026-03-04 10:15+01:00") from None
    if first != second:
        raise ValueError(f"the date {text[:40]!r} can be read in two ways; write it like 2026-03-04")
    return first


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if name and offset is None:
        raise ValueError("zone abbreviations are ambiguous")
    return timezone(timedelta(seconds=offset or 0))


Moment = Annotated[datetime, BeforeValidator(parse_moment)]
