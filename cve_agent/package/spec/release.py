"""The micro bump of a Release: `4` becomes `4.1` and `4.1` becomes `4.2`, directly before the dist tag."""

import re

from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import compare_rpm
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.profiles import COUNTED_RELEASE
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.syntax import closing
from cve_agent.package.spec.tags import Value
from cve_agent.package.spec.unknown import refusal

_HOLDER = re.compile(r"(\s*(?:Release\s*:|%(?:global|define)\s+\w+\s)\s*)(.*\S)", re.IGNORECASE)
_MACRO = re.compile(r"%%|%\{?[!?]*(\w+)")
_DIST = re.compile(r"%\{\??dist\}|%\??dist\b|%\{\?dist:%\{?dist\}?\}")
_AUTORELEASE = re.compile(r"%autorelease\b(.*)|%\{\??autorelease\b([^{}]*)\}")
_DATE = re.compile(r"^(?:19|20)[0-9]{6}|\.(?:19|20)[0-9]{6,12}$")
_MICRO = re.compile(r"(?<=\.)[0-9]{1,5}$")
_MAX_HOPS = 8
_MAX_LENGTH = 400


def bump_releases(lines: list[str], readers: list[Reader], base_release: str | None) -> dict[int, str]:
    """The new text of the lines that change, by number. A subpackage with its own Release gets a bump too."""
    changed: dict[int, str] = {}
    for reader in readers:
        if not reader.tags.releases:
            raise Unsupported("the spec has no Release tag")
        for index, release in enumerate(reader.tags.releases):
            written = lines[release.line - 1]
            follows = index and re.search(r"%\{?(?:release|RELEASE)\b", written)
            if not follows and not _is_counted(reader.macros, release):
                try:
                    line, text = _bump(lines, reader.macros, release, None if index else base_release)
                except Unsupported as error:
                    raise refusal(release.line, written, f"Release cannot be raised, as {error}") from None
                changed.setdefault(line, text)
    return changed


def check_raised(lines: list[str], before: list[Reader], after: list[Reader]) -> None:
    for old, new in zip(before, after, strict=True):
        for was, now in zip(old.tags.releases, new.tags.releases, strict=True):
            if not _is_counted(old.macros, was) and compare_rpm(now.text, was.text) <= 0:
                raise refusal(was.line, lines[was.line - 1], "a bumped Release would not sort higher")


def _is_counted(macros: Macros, release: Value) -> bool:
    return any(unknown.reason == COUNTED_RELEASE for unknown in macros.unknowns.within(release.text))


def _bump(lines: list[str], macros: Macros, release: Value, base: str | None) -> tuple[int, str]:
    value = macros.unknowns.require(release.text, "it")
    if len(value) > _MAX_LENGTH or not value.isascii():
        raise Unsupported("it is too long or not ASCII")
    dist = macros.value("dist")
    current = value.partition(dist)[0] if dist else value
    if _DATE.search(current):
        raise Unsupported("it is shaped like a date")
    line = _line_with_dist(lines, macros, release.line, _MAX_HOPS) or release.line
    written = lines[line - 1]
    holder = _HOLDER.match(written)
    if not holder or written.rstrip().endswith("\\") or len(written) > _MAX_LENGTH:
        raise Unsupported("it is not written on one plain line")
    text = holder[2]
    if automatic := _AUTORELEASE.fullmatch(text):
        flags = (automatic[1] or automatic[2] or "").strip()
        bumped = (f"%{{autorelease -n {flags}}}" if "%" in flags else current) + ".1%{?dist}"
    else:
        end = _dist_position(text)
        head, tail = (text, "") if end is None else (text[:end], text[end:])
        micro = None if base in (head, current) else _MICRO.search(head)
        bumped = (f"{head[: micro.start()]}{int(micro[0]) + 1}" if micro else f"{head}.1") + tail
    return line, holder[1] + bumped + written[holder.end() :]


def _dist_position(text: str) -> int | None:
    """Where the dist tag stands, outside any other macro's brackets."""
    position = 0
    while (position := text.find("%", position)) >= 0:
        if _DIST.match(text, position):
            return position
        position = (
            closing(text, position + 1) if text.startswith(("%{", "%(", "%["), position) else position + 1
        )
    return None


def _line_with_dist(lines: list[str], macros: Macros, line: int, hops: int) -> int | None:
    """This line if it places the dist tag, or else the live definition of a macro in it that does."""
    holder = _HOLDER.match(lines[line - 1][:_MAX_LENGTH])
    if not holder or not hops:
        return None
    if _dist_position(holder[2]) is not None or _AUTORELEASE.fullmatch(holder[2]):
        return line
    for name in dict.fromkeys(_MACRO.findall(holder[2])):
        macros.spend(10)
        macro = macros.find(name)
        if macro and macro.line and (found := _line_with_dist(lines, macros, macro.line, hops - 1)):
            return found
    return None
