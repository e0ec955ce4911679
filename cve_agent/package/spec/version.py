"""Moves a spec to another version, and accepts the edit only once evaluating it again has proved it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import numbers, tokens
from cve_agent.package.spec.binaries import binaries_of
from cve_agent.package.spec.edit import Edited
from cve_agent.package.spec.holders import holders_of
from cve_agent.package.spec.lines import LineEdit, SpecLines
from cve_agent.package.spec.plan import Build, Declared, Enter, Spec, Unpack
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.release import bumps, is_left_alone, resets, without_dist
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.package.spec.unknown import is_known, refusal, shown
from cve_agent.package.spec.version_parts import rewrites, spelled_like

VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z.+_~^]{0,99}")
"""What rpm allows in one, which also keeps it from being read as a macro or a path."""
_COMMIT = re.compile(r"(?<![0-9A-Za-z])(?=[0-9]*[a-f])(?:[0-9a-f]{40}|[0-9a-f]{7,12})(?![0-9A-Za-z])")
_COMMIT_MACRO = re.compile(r"(?i)\s*%(?:global|define)\s+\w*(?:commit|rev|sha|hash)")
_HISTORIC = re.compile(r"(?i)\s*(?:#|(?:patch\d*|obsoletes|conflicts|(?:build)?requires\S*)\s*:|%patch)")
_COMMENTED_SOURCE = re.compile(r"#\s*Source0?\s*:\s*(\S+://\S+)", re.IGNORECASE)
_SETUP = re.compile(r"\s*%(?:auto)?setup\b(?!.*\s-\w*[cC])")
_NAMED = re.compile(r"\s-n\s*\S+")
_DIRECTORY = re.compile(r"\w[\w.+~-]{0,200}", re.ASCII)
_ABBREVIATED = 7


class Commits(NamedTuple):
    """Those of the two releases. They are asked for only if the spec names a commit."""

    old: Callable[[], str | None] = lambda: None
    new: Callable[[], str | None] = lambda: None


def set_version(spec: Spec, version: str, commits: Commits | None = None) -> Edited:
    """With the Release started again. Raises Unsupported, naming the line."""
    assert VERSION.fullmatch(version)
    original = SpecLines(spec)
    current, caveats = _with_commit(original, commits or Commits())
    current = _with_sources(original, _with_version(current, version))
    edited = _with_release(original, current)
    return Edited(edited.spec, [*caveats, *edited.caveats, *_left_behind(current, spec.builds[0].version)])


def with_top_directory(spec: Spec, top: str) -> Spec | None:
    """With `-n` for an archive whose top directory is named in another way than the old one's."""
    build, text = spec.builds[0], SpecLines(spec)
    line = next((step.line for step in build.steps if isinstance(step, Unpack)), 0)
    setup = _SETUP.match(text.lines[line - 1])
    if not (setup and _DIRECTORY.fullmatch(top) and build.version in top):
        return None
    rest, named = setup.string[setup.end() :], f" -n {top.replace(build.version, '%{version}')}"
    rest = _NAMED.sub(lambda _: named, rest) if _NAMED.search(rest) else named + rest
    edited = text.evaluate(LineEdit(replaced={line: setup[0] + rest}))[0]
    return edited if edited.builds[0].source_directory == top else None


def download_url(spec: Spec, source: Declared) -> str | None:
    """The tag's, or for Source0 that of a twin which is commented out, as Azure Linux keeps one."""
    if "://" in source.location:
        return source.location
    if source.number:
        return None
    text = SpecLines(spec)
    for found in filter(None, map(_COMMENTED_SOURCE.match, text.lines[: source.line + 1])):
        macros = text.readers[0].macros
        # A subpackage may have redefined %version by the end of the spec.
        macros.define("version", spec.builds[0].version)
        if is_known(url := macros.expand(found[1].replace("%%", "%"))) and url.isprintable():
            return url
    return None


def _edited(text: SpecLines, replaced: dict[int, str]) -> SpecLines:
    changed = {number: line for number, line in replaced.items() if line != text.lines[number - 1]}
    return SpecLines(*text.evaluate(LineEdit(replaced=changed))) if changed else text


def _current_lines(text: SpecLines) -> Iterator[tuple[int, str]]:
    """Those that speak of the release that is packaged."""
    return ((number, line) for number, line in enumerate(text.body, 1) if not _HISTORIC.match(line))


def _with_commit(text: SpecLines, commits: Commits) -> tuple[SpecLines, list[str]]:
    """A commit id is the release's if the source is fetched by it, or if upstream's tag has it."""
    main = text.spec.builds[0].main_source
    replaced: dict[int, str] = {}
    caveats = []
    for number, line in _current_lines(text):
        # A name such as ed25519 reads like one.
        for found in (each for each in _COMMIT.findall(line) if each not in text.spec.builds[0].name):
            fetches = main is not None and found[:_ABBREVIATED] in main.location
            is_old = fetches or (commits.old() or "").startswith(found)
            if is_old and (new := commits.new()):
                replaced[number] = replaced.get(number, line).replace(found, new[: len(found)])
            elif fetches:
                reason = "the source is fetched by a commit id, and the new release's is not known"
                raise refusal(number, line, reason)
            elif is_old or (_COMMIT_MACRO.match(line) and not commits.old()):
                caveats.append(
                    f"spec line {number} names a commit, which may be the old release's: {shown(line)}"
                )
    return _edited(text, replaced), caveats


def _with_version(text: SpecLines, version: str) -> SpecLines:
    name = text.spec.builds[0].name
    # Architectures may take the tag from different branches of a condition.
    for index in range(len(text.readers)):
        reader = text.readers[index]
        tag = reader.tags.main["version"]
        if tag.text != version:
            text = _first_giving(text, reader, index, version)
    if renamed := next((build for build in text.spec.builds if build.name != name), None):
        tag = text.readers[0].tags.main["name"]
        raise refusal(tag.line, text.lines[tag.line - 1], f"the package would be renamed to {renamed.name}")
    return text


def _first_giving(text: SpecLines, reader: Reader, index: int, version: str) -> SpecLines:
    tag = reader.tags.main["version"]
    reason = f"Version cannot be set to {version}, as it is computed or has parts that {version} lacks"
    for replaced in rewrites(text.lines, reader.macros, tag.line, tag.text, version):
        try:
            edited = _edited(text, replaced)
        except Unsupported as error:
            reason = f"with the version {version}, the spec cannot be read ({error})"
            continue
        if (
            len(edited.readers) == len(text.readers)
            and edited.readers[index].tags.main["version"].text == version
        ):
            return edited
    raise refusal(tag.line, text.lines[tag.line - 1], reason)


def _with_sources(original: SpecLines, text: SpecLines) -> SpecLines:
    """Where a Source or %setup spells the old version out, or its series as in `/3.7/`."""
    build, version = original.spec.builds[0], text.spec.builds[0].version
    whole, macros = _spellings(build.version), text.readers[0].macros
    settled = {
        each.line for each in holders_of(text.lines, macros, text.readers[0].tags.main["version"].line)
    }

    def renewed(line: str) -> str:
        return whole.sub(lambda found: spelled_like(found[0], build.version, version), line)

    places = [step.line for step in build.steps if isinstance(step, Unpack | Enter)]
    replaced = {number: renewed(text.lines[number - 1]) for number in places}
    for source in _release_sources(build):
        for holder in holders_of(text.lines, macros, source.line):
            if holder.line not in settled:
                replaced |= [holder.rewritten(renewed(_with_series(holder.text, build.version, version)))]
    edited = _edited(text, replaced)
    if edited.spec.builds[0].name != build.name:
        tag = text.readers[0].tags.main["name"]
        raise refusal(
            tag.line, text.lines[tag.line - 1], f"the package's name is of another series than {version}"
        )
    return edited


def _release_sources(build: Build) -> list[Declared]:
    """Those that are of this release. A bundled project or a local file may have its version by chance."""
    main, spelled = build.main_source, _spellings(build.version)
    if main is None:
        return []
    stems = (spelled.split(main.file)[0], build.name)
    kin = (each for each in build.sources if each.file.startswith(stems) and spelled.search(each.location))
    made = (
        each
        for each in kin
        if "://" in each.location or "vendor" in each.file or each.file.startswith(main.file)
    )
    return list(dict.fromkeys([main, *made])) if spelled.search(main.location) else []


def _spellings(version: str) -> re.Pattern[str]:
    """A version of one number is too easily met by chance, so it needs a separator before it."""
    parts = tokens(version)
    body = parts[0] + "".join(
        ("[._-]" if (left + right).isdigit() else "[._~^+-]?") + right for left, right in pairwise(parts)
    )
    opening = r"(?<![0-9])(?<![0-9]\.)" if len(parts) > 1 else r"(?<=\w[-_/])"
    return re.compile(rf"{opening}{body}(?![0-9A-Za-z]|\.[0-9])", re.IGNORECASE)


def _with_series(text: str, old: str, new: str) -> str:
    """A series is a macro's whole value, or ends a folder's name."""
    for length in range(min(len(numbers(old)) - 1, len(numbers(new))), 0, -1):
        was, now = (".".join(tokens(each)[:length]) for each in (old, new))
        folder = rf"|(?:(?<=[/_-])|(?<=/v)){re.escape(was)}(?=(?:\.x)?/)" if length > 1 else ""
        text = re.sub(rf"^{re.escape(was)}${folder}", now, text)
    return text


def _with_release(original: SpecLines, text: SpecLines) -> Edited:
    """A subpackage that keeps its own version must still sort higher, so its Release goes on counting."""
    settings = text.spec.settings
    reset = resets(text.lines, text.readers, settings)
    problem = None
    for replaced, caveats in _release_edits(text, reset):
        edited = _edited(text, replaced)
        if not (problem := _not_higher(original, edited, settings)):
            return Edited(edited.spec, [*caveats, *_old_parts(edited)])
    tag = text.readers[0].tags.releases[0]
    raise refusal(tag.line, text.lines[tag.line - 1], f"{problem} would not sort higher than it does now")


def _old_parts(text: SpecLines) -> list[str]:
    reader = text.readers[0]
    release = without_dist(reader.macros, reader.tags.releases[0])
    is_plain = not is_known(release) or re.fullmatch(r"[0-9]{1,5}(?:\.[0-9]{1,5})*", release)
    return [] if is_plain else [f"the Release {shown(release)} has a part that may be the old release's"]


def _release_edits(text: SpecLines, reset: dict[int, str]) -> Iterator[tuple[dict[int, str], list[str]]]:
    yield reset, []
    with suppress(Unsupported):
        for bump in bumps(text.lines, text.readers, text.spec.settings, None):
            yield bump | reset, []
            yield (
                bump,
                ["the Release is raised and not reset, as a subpackage with its own version shares it"],
            )


def _not_higher(old: SpecLines, new: SpecLines, settings: BuildSettings) -> str | None:
    for before, after in zip(old.readers, new.readers, strict=False):
        if is_left_alone(old.lines, before.macros, before.tags.releases[0], settings):
            continue
        was = binaries_of(before)
        for name, now in binaries_of(after).items():
            if name in was and now.is_known and was[name].is_known and not now.sorts_above(was[name]):
                return name
    return None


def _left_behind(text: SpecLines, old: str) -> list[str]:
    spelled = _spellings(old)
    found = [
        str(number) for number, line in _current_lines(text) if len(tokens(old)) > 1 and spelled.search(line)
    ]
    return [f"the spec still names {old}, at line {', '.join(found[:10])}"] if found else []
