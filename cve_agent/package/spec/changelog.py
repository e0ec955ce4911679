"""A spec's %changelog."""

import re

_NEWEST_DATE = re.compile(
    rb"^%changelog\b[^\n]*\n(?:[ \t\r]*(?:#[^\n]*)?\n)*\* (\w{3} \w{3} +\d\d? (?:[\d:]{8} \S+ )?\d{4}) ",
    re.MULTILINE | re.IGNORECASE,
)


def undated(spec: bytes) -> bytes:
    """The spec without its newest entry's date, so that one change is the same on whatever day it is made."""
    found = _NEWEST_DATE.search(spec)
    return spec[: found.start(1)] + spec[found.end(1) :] if found else spec
