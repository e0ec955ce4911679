"""Raises a Release, from `4` to `4.1` or to `5`, or starts it again for a new version."""

import re
from collections.abc import Iterator

from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import compare_rpm
from cve_agent.package.spec.conventions import conventions_of
from cve_agent.package.spec.holders import MACRO, MAX_LENGTH, Holder, holders_of, macro_spans
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.profiles import COUNTED_RELEASE, runs_rpmautospec
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.package.spec.tags import Value
from cve_agent.package.spec.unknown import refusal

_PLAIN_MACRO = re.compile(r"%\{?(\w+)")
_DIST = re.compile(r"%\{\??dist\}|%\??dist\b|%\{\?dist:%\{?dist\}?\}")
_AUTORELEASE = re.compile(r"%autorelease((?:\s.*)?)|%\{\??autorelease\b([^{}]*)\}")
_BASE_FLAG = re.compile(r"(?<=-b)\s*([0-9]+)")
_PROCESSED = re.compile(r"## RPMAUTOSPEC:.*\bautorelease\b")
_DATE = re.compile(r"^(?:19|20)[0-9]{6}|\.(?:19|20)[0-9]{6,12}$")
_MICRO = re.compile(r"(?<=\.)[0-9]{1,5}$")
_BUMPS = re.compile(r"(?:\.[0-9]{1,5}){1,9}$")
# In text whose macros are masked with %. The `0.` of a pre-release is no counter, and nor is a date.
_COUNTER = re.compile(r"(?<![^.%\s])(?!0\.)[0-9]{1,5}(?![0-9])")
_LEADING_MACRO = re.compile(r"(?:0\.|%\{[!?]+\w+(?::[^{}]*)?\})*%\{?(\w+)")
_COUNTER_NAMES = ("baserelease", "rpmrelease", "release", "rel")
"""Macros that by custom hold the count of builds, wherever in the Release they stand."""


def bumps(
    lines: list[str], readers: list[Reader], settings: BuildSettings, base_release: str | None
) -> Iterator[dict[int, str]]:
    """The ways to raise every Release, the most usual first: the new text of the lines that change."""
    whole = conventions_of(settings).release_bump == "whole"
    for manner in ("counter", "tail") if whole else ("micro",):
        changed: dict[int, str] = {}
        for reader in readers:
            if not reader.tags.releases:
                raise Unsupported("the spec has no Release tag")
            for index, release in enumerate(reader.tags.releases):
                if is_left_alone(lines, reader.macros, release, settings):
                    continue
                holders = holders_of(lines, reader.macros, release.line)
                # A subpackage's Release may be made of one that is raised already.
                if any(holder.line in changed for holder in holders):
                    continue
                try:
                    _check_raisable(reader.macros, release, holders, settings)
                    if manner == "micro":
                        line, text = _micro(holders, reader.macros, release, None if index else base_release)
                    else:
                        line, text = (manner == "counter" and _counted_up(holders, lines)) or _tail(
                            holders[0]
                        )
                except Unsupported as error:
                    reason = f"Release cannot be raised, as {error}"
                    raise refusal(release.line, lines[release.line - 1], reason) from None
                changed[line] = text
        yield changed


def resets(lines: list[str], readers: list[Reader], settings: BuildSettings) -> dict[int, str]:
    """The lines that start the main package's Release again. What is no part of the count stays."""
    first = conventions_of(settings).first_release
    changed: dict[int, str] = {}
    for reader in readers:
        if not reader.tags.releases:
            raise Unsupported("the spec has no Release tag")
        release = reader.tags.releases[0]
        if is_left_alone(lines, reader.macros, release, settings):
            continue
        holders = holders_of(lines, reader.macros, release.line)
        try:
            _check_raisable(reader.macros, release, holders, settings)
        except Unsupported as error:
            raise refusal(
                release.line, lines[release.line - 1], f"Release cannot be reset, as {error}"
            ) from None
        changed |= dict(_started_again(holders, lines, first))
    return changed


def _started_again(holders: list[Holder], lines: list[str], first: str) -> Iterator[tuple[int, str]]:
    counting = _counting_holder(holders, lines)
    for holder in holders:
        end = _dist_position(holder.text)
        head, tail = holder.text[:end], "" if end is None else holder.text[end:]
        if holder is counting and _AUTORELEASE.fullmatch(holder.text):
            head, tail = first, "%{?dist}"
        elif holder is (counting or holders[0]) and "%" not in head:
            head = first
        elif holder is counting and (counter := _COUNTER.search(_masked(head))):
            head = head[: counter.start()].removesuffix("0.") + first + _BUMPS.sub("", head[counter.end() :])
        elif counting and end is not None:
            head = _BUMPS.sub("", head)
        if (text := head + _BUMPS.sub("", tail)) != holder.text:
            yield holder.rewritten(text)


def check_raised(
    lines: list[str], before: list[Reader], after: list[Reader], settings: BuildSettings
) -> None:
    for old, new in zip(before, after, strict=True):
        for was, now in zip(old.tags.releases, new.tags.releases, strict=True):
            if not is_left_alone(lines, old.macros, was, settings) and compare_rpm(now.text, was.text) <= 0:
                raise refusal(was.line, lines[was.line - 1], "a bumped Release would not sort higher")


def release_caveats(lines: list[str], reader: Reader, settings: BuildSettings) -> list[str]:
    """What a reviewer should know about the bump of this, the unedited spec."""
    release = reader.tags.releases[0]
    if is_counted(reader.macros, release) or not _is_automatic(
        holders_of(lines, reader.macros, release.line)
    ):
        return []
    if is_left_alone(lines, reader.macros, release, settings):
        return [
            "rpmautospec has already processed this spec, so a commit does not raise its %autorelease;"
            " render it again from the spec that it was made from"
        ]
    if runs_rpmautospec(settings):
        return []
    return ["%autorelease is raised by hand, as this build has no rpmautospec; if it runs, use its profile"]


def is_counted(macros: Macros, release: Value) -> bool:
    """Whether rpmautospec gives the Release, from the number of commits."""
    return any(unknown.reason == COUNTED_RELEASE for unknown in macros.unknowns.within(release.text))


def without_dist(macros: Macros, release: Value) -> str:
    dist = macros.value("dist")
    return "".join(release.text.rsplit(dist, 1)) if dist else release.text


def is_left_alone(lines: list[str], macros: Macros, release: Value, settings: BuildSettings) -> bool:
    """Whether the Release is rpmautospec's, to be counted or counted already."""
    return is_counted(macros, release) or (
        runs_rpmautospec(settings)
        and _is_automatic(holders_of(lines, macros, release.line))
        and any(map(_PROCESSED.match, lines[: release.line]))
    )


def _is_automatic(holders: list[Holder]) -> bool:
    return any("autorelease" in MACRO.findall(holder.text) for holder in holders)


def _check_raisable(macros: Macros, release: Value, holders: list[Holder], settings: BuildSettings) -> None:
    if _is_automatic(holders) and "profile" not in settings.model_fields_set and settings.rpmautospec is None:
        raise Unsupported(
            "it uses %autorelease and no distribution is named; give --profile, or set build.profile"
        )
    value = macros.unknowns.require(without_dist(macros, release), "it")
    if len(value) > MAX_LENGTH or not value.isascii():
        raise Unsupported("it is too long or not ASCII")
    if not holders:
        raise Unsupported("it is not written on one plain line")


def _micro(holders: list[Holder], macros: Macros, release: Value, base: str | None) -> tuple[int, str]:
    """Directly before the dist tag."""
    dist = macros.value("dist")
    current, _, rest = release.text.partition(dist) if dist else (release.text, "", "")
    if _DATE.search(current):
        raise Unsupported("it is shaped like a date")
    placing = (each for each in holders if _dist_position(each.text) is not None or _is_automatic([each]))
    holder = next(placing, holders[0])
    text, end = holder.text, _dist_position(holder.text)
    if end is None and _is_automatic([holder]):
        automatic = _AUTORELEASE.fullmatch(text)
        flags = (automatic[1] or automatic[2] or "").strip() if automatic else ""
        head = f"%{{autorelease -n {flags}}}" if "%" in flags else current
        return holder.rewritten(f"{head}.1%{{?dist}}{rest}")
    head, tail = (text, "") if end is None else (text[:end], text[end:])
    micro = None if base in (head, current) else _MICRO.search(head)
    return holder.rewritten((_raised(head, *micro.span()) if micro else f"{head}.1") + tail)


def _counted_up(holders: list[Holder], lines: list[str]) -> tuple[int, str] | None:
    if not (holder := _counting_holder(holders, lines)):
        return None
    if automatic := _AUTORELEASE.fullmatch(holder.text):
        return holder.rewritten(_next_base(automatic))
    counter = _counter(holder)
    return counter and holder.rewritten(_raised(holder.text, *counter.span()))


def _counting_holder(holders: list[Holder], lines: list[str]) -> Holder | None:
    """The one with the number that counts the builds, if that can be told."""
    by_name: dict[str | None, Holder] = {holder.macro: holder for holder in reversed(holders)}
    for first in filter(None, map(by_name.get, (*_COUNTER_NAMES, ""))):
        holder: Holder | None = first
        for _ in holders:
            if holder is None:
                break
            if _AUTORELEASE.fullmatch(holder.text) or _counter(holder):
                return holder
            holder = by_name.get(_counting_macro(holder.text, lines))
    return None


def _counter(holder: Holder) -> re.Match[str] | None:
    return _COUNTER.search(_masked(holder.text)[: _dist_position(holder.text)])


def _counting_macro(text: str, lines: list[str]) -> str | None:
    """The one that leads the text, if it alone is named for a release, or has no other use.

    Any other may hold a part of upstream's version.
    """
    if not (leading := _LEADING_MACRO.match(text)):
        return None
    outermost = (_PLAIN_MACRO.match(text, start) for start, _ in macro_spans(text))
    named = [found[1] for found in outermost if found and "rel" in found[1].lower()]
    use = re.compile(rf"%\{{?[!?]*{leading[1]}\b")
    return leading[1] if named == [leading[1]] or sum(1 for line in lines if use.search(line)) == 1 else None


def _next_base(automatic: re.Match[str]) -> str:
    """Starting the count one higher is right whether or not rpmautospec runs."""
    text = automatic.string
    if base := _BASE_FLAG.search(text):
        return _raised(text, *base.span(1))
    end = automatic.end(automatic.lastindex or 0)
    return f"{text[:end]} -b 2{text[end:]}"


def _tail(holder: Holder) -> tuple[int, str]:
    """After the dist tag, as rpmdev-bumpspec does when it finds no counter."""
    minor = _MICRO.search(holder.text)
    return holder.rewritten(_raised(holder.text, *minor.span()) if minor else f"{holder.text}.1")


def _raised(text: str, start: int, end: int) -> str:
    return f"{text[:start]}{int(text[start:end]) + 1:0{end - start}}{text[end:]}"


def _masked(text: str) -> str:
    for start, end in list(macro_spans(text)):
        text = text[:start] + "%" * (end - start) + text[end:]
    return text


def _dist_position(text: str) -> int | None:
    return next((start for start, _ in macro_spans(text) if _DIST.match(text, start)), None)
