"""Adds an entry to a spec's %changelog, in the style of the entries that it has."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import islice

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import syntax
from cve_agent.package.spec.conditions import CONDITIONAL
from cve_agent.package.spec.edit import Edited
from cve_agent.package.spec.evaluate import evaluate_again
from cve_agent.package.spec.packager import packager_of
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.profiles import runs_rpmautospec
from cve_agent.package.spec.reader import INCLUDE, SECTION, Reader
from cve_agent.package.spec.release import is_counted, is_left_alone, without_dist
from cve_agent.package.spec.unknown import is_known

# rpm reads only English names, and strftime would follow the locale.
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_STAMP = r"\w{3}[ \t]+(?P<month>\w{3})(?P<day>[ \t]+\d\d?)[ \t]+(?P<time>[\d:]{8} \S+ )?(?P<year>\d{4})"
_HEADING = re.compile(rf"^\*[ \t]+{_STAMP}(?P<rest>.*)", re.MULTILINE | re.ASCII)
_NEWEST = re.compile(rf"(?im)^%changelog\b.*\n(?:[ \t\r]*+(?:#.*)?\n)*+\* (?P<stamp>{_STAMP}) ".encode())
_SECTION = re.compile(r"%changelog(?=\s|$)", re.IGNORECASE)
_AUTOMATIC = re.compile(r"[ \t]*%(?:\{\??)?autochangelog\b")
_GENERATED = re.compile(r"## RPMAUTOSPEC:.*\bautochangelog\b")
_RECENT_ENTRIES = 10


def undated(spec: bytes) -> bytes:
    """The spec without its newest entry's date, so that one change is the same on whatever day it is made."""
    found = _NEWEST.search(spec)
    return spec[: found.start("stamp")] + spec[found.end("stamp") :] if found else spec


def add_entry(spec: Spec, items: Sequence[str], today: date | None = None) -> Edited:
    """The spec with an entry for its Version and Release, unless the commit message serves as that."""
    lines = syntax.decode(spec.content).split("\n")
    reader = evaluate_again(spec, spec.content)[1][0]
    release = reader.tags.releases[0]
    section = _section(lines)
    if any(map(_AUTOMATIC.match, lines)):
        unlogged = "the spec has %autochangelog, but this build has no rpmautospec, so no entry is added"
        return Edited(spec, [] if runs_rpmautospec(spec.settings) else [unlogged])
    if _is_conditional(lines[section:]) if section else _may_include_section(reader, lines):
        return Edited(spec, ["%changelog is under a condition or in an included file; add its entry by hand"])
    # rpmautospec also writes the section for a spec that has none.
    generated = not section or any(map(_GENERATED.match, lines))
    if generated and is_left_alone(lines, reader.macros, release, spec.settings):
        return Edited(spec, [])

    caveats = []
    if is_counted(reader.macros, release):
        caveats.append("the %changelog entry names no Release, since only the build knows it")
    section = section or len(lines)
    first = next((n for n in range(section, len(lines)) if lines[n].strip()[:1] not in ("", "#")), None)
    older = lines[section:]
    if first is not None and _is_macro(lines[first]):
        older = [_included(reader, lines[first]) or "", *older]
        caveats.append("the older %changelog entries are kept outside the spec; move the new one to them")
    headings = list(islice(_HEADING.finditer("\n".join(older)), _RECENT_ENTRIES))
    stamp = _stamp(today or datetime.now(UTC).date(), headings)
    signed = f"{packager_of(spec.settings, spec.directory)}{_separator(headings)}"
    entry = [f"* {stamp} {signed}{_evr(spec, reader, headings)}", *(f"- {item}" for item in items)]
    content = _inserted(spec.content, [syntax.as_text(line) for line in entry], section, first)
    return Edited(_proved(spec, content), caveats)


def _section(lines: list[str]) -> int:
    """The number of the line that opens the section, or 0."""
    return next((n for n, _, line in syntax.logical_lines("\n".join(lines)) if _SECTION.match(line)), 0)


def _is_conditional(rest: list[str]) -> bool:
    """Whether these, the last lines of a spec, close a condition that they did not open."""
    words = [found[1] or found[2] for found in map(CONDITIONAL.match, rest) if found]
    return words.count("endif") > sum(word.startswith("if") for word in words)


def _is_macro(line: str) -> bool:
    return line.lstrip().startswith("%") and not CONDITIONAL.match(line) and not SECTION.match(line)


def _included(reader: Reader, line: str) -> str | None:
    """The text that the line includes. None if it includes a file that cannot be read."""
    include = INCLUDE.match(line)
    try:
        return reader.macros.read_file(reader.macros.expand(include[1]).strip()) if include else ""
    except Unsupported:
        return None


def _may_include_section(reader: Reader, lines: list[str]) -> bool:
    texts = (_included(reader, line) for line in lines)
    return any(text is None or any(map(_SECTION.match, text.split("\n"))) for text in texts)


def _stamp(day: date, headings: list[re.Match[str]]) -> str:
    """rpm drops the entries that follow one which is out of order, so this is never before the newest."""
    time = ""
    for newest in headings[:1]:
        with suppress(ValueError):
            written = date(
                int(newest["year"]), _MONTHS.index(newest["month"].title()) + 1, int(newest["day"])
            )
            if written >= day:
                day, time = written, newest["time"] or ""
    early = [heading["day"] for heading in headings if int(heading["day"]) < 10]
    padding = max(("0", " ", ""), key=lambda each: sum(written[1:-1] == each for written in early))
    number = f"{padding if day.day < 10 else ''}{day.day}"
    return f"{_DAYS[day.weekday()]} {_MONTHS[day.month - 1]} {number} {time}{day.year}"


def _separator(headings: list[re.Match[str]]) -> str:
    bare = sum(bool(re.search(r">[ \t]+\d", heading["rest"])) for heading in headings)
    return " " if 2 * bare > len(headings) else " - "


def _evr(spec: Spec, reader: Reader, headings: list[re.Match[str]]) -> str:
    build = spec.builds[0]
    shows_epoch = build.epoch and (build.epoch != "0" or any(" 0:" in each["rest"] for each in headings[:1]))
    release = without_dist(reader.macros, reader.tags.releases[0])
    return f"{build.epoch}:" * bool(shows_epoch) + build.version + f"-{release}" * is_known(release)


def _inserted(content: bytes, entry: list[str], section: int, first: int | None) -> bytes:
    """Above `first`, the index of the section's first line of text; else below the line `section`."""
    ending = b"\r\n" if content.partition(b"\n")[0].endswith(b"\r") else b"\n"
    added = b"".join(line.encode() + ending for line in entry)
    lines = content.split(b"\n")
    if first is not None:
        offset = sum(len(line) + 1 for line in lines[:first])
        return content[:offset] + added + ending + content[offset:]
    offset = sum(len(line) + 1 for line in lines[:section])
    head = content[:offset] if content[:offset].endswith(b"\n") else content + ending
    if not _SECTION.match(lines[section - 1].decode(errors="replace")):
        head += ending * (not head.endswith(ending * 2)) + b"%changelog" + ending
    return head + added + content[offset:]


def _proved(spec: Spec, content: bytes) -> Spec:
    edited = evaluate_again(spec, content)[0]
    before, after = (
        [(b.name, b.version, b.release, [step.file for step in b.stack], len(b.steps)) for b in each.builds]
        for each in (spec, edited)
    )
    if before != after or undated(content) == content:
        raise Unsupported("a new %changelog entry would not be read as the newest, or would change the build")
    return edited
