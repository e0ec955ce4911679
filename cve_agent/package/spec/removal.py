"""Takes patches out of a spec, each with its tag, its apply line and its comment."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.lines import LineEdit, SpecLines
from cve_agent.package.spec.plan import ApplyPatch, Build, Declared, Spec
from cve_agent.package.spec.unknown import refusal

_APPLY = re.compile(r"\s*(?:%\{[!?]+\w+:\s*)?%(?:auto)?patch")
_UNNUMBERED = re.compile(r"(?i)\s*patch(?=\s*:)")
_HARMLESS = re.compile(r"\s*(?:#|rm\s+-\w*f)")
_NUMBER = re.compile(r"(?:^|\s+-P\s*|(?<!-[pFbzdomM])\s+)([0-9]{1,10})(?=[\s}]|$)")
_AUTOMATIC = re.compile(r"%\{?(?:auto(?:setup|patch)|forgeautosetup|goprep)|^BuildSystem")
# A comment that heads several patches, or belongs to a tag that is itself commented out.
_NOT_ITS_OWN = re.compile(
    r"(?i)\b(?:patches|backports)\b|^\W*(?:\w+ ){0,2}fixes\W*$|[-=#*]{4}"
    r"|^[\s#]*%*(?:(?:patch|source)\d*\s*:|global|define)"
)


def comment_of(text: SpecLines, declared: Declared) -> list[int]:
    """The lines of the comment that is about this patch."""
    lines = text.comment_above(declared.line)
    last = max((number for number in lines if _NOT_ITS_OWN.search(text.lines[number - 1])), default=0)
    return [number for number in lines if number > last]


def declarations(spec: Spec) -> dict[str, Declared]:
    """Of each patch, by file. One that %prep applies by hand may be a Source."""
    applied = {step.file for build in spec.builds for step in build.stack}
    sources = (each for build in spec.builds for each in build.sources if each.file in applied)
    return {
        each.file: each for each in (*sources, *(each for build in spec.builds for each in build.patches))
    }


def remove_patches(spec: Spec, files: Collection[str]) -> Spec:
    """Raises Unsupported, naming the line, unless all else is prepared as before."""
    if not files:
        return spec
    text, declared = SpecLines(spec), declarations(spec)
    gone = [declared[file] for file in files]
    removed = {number for each in gone for number in (each.line, *_own_comment(text, each, declared, files))}
    replaced: dict[int, str] = {}
    for number, line in _apply_lines(text, gone):
        if line is None:
            removed |= {number, *_comment_in_prep(text, number)}
        else:
            replaced[number] = line
    removed |= _emptied_conditions(text.lines, removed)
    removed |= _doubled_blanks(text.lines, removed)
    for each in gone:
        _require_unused(text, each, removed)
    # Taking out a tag that has no number gives the later ones other numbers.
    for numbering in ({}, _numbered(text, declared.values())):
        with suppress(Unsupported):
            edited = text.evaluate(
                LineEdit(replaced=replaced | numbering, removed=removed, deleted_files=files)
            )[0]
            if _effects(edited, ()) == _effects(spec, files):
                return edited
    reason = f"{gone[0].file} cannot be taken out without a change to how the other patches are applied"
    raise refusal(gone[0].line, text.lines[gone[0].line - 1], reason)


def _require_unused(text: SpecLines, patch: Declared, removed: set[int]) -> None:
    """By its macro, its name or its backup files; or by its number, for a patch of another branch."""
    builds = text.spec.builds
    kind = "PATCH" if any(patch in build.patches for build in builds) else "SOURCE"
    uses = [rf"%\{{?(?:{kind}|{kind[0]}:){patch.number}\b", rf"(?<![\w.-]){re.escape(patch.file)}(?![\w.-])"]
    steps = [step for build in builds for step in build.stack if step.file == patch.file]
    uses += (rf"\w\.\w+{re.escape(step.backup_suffix)}(?![\w.-])" for step in steps if step.backup_suffix)
    uses += [rf"^\s*(?i:{kind})0*{patch.number}\s*:"] * any(step.line in removed for step in steps)
    use = re.compile("|".join(uses))
    for number, line in enumerate(text.body, 1):
        if number not in removed and not _HARMLESS.match(line) and use.search(line):
            raise refusal(number, line, f"{patch.file} is to be dropped, but this line depends on it")


def _numbered(text: SpecLines, declared: Iterable[Declared]) -> dict[int, str]:
    tags = ((each, _UNNUMBERED.match(text.lines[each.line - 1])) for each in declared)
    return {each.line: f"{tag[0]}{each.number}{tag.string[tag.end() :]}" for each, tag in tags if tag}


def _own_comment(
    text: SpecLines, each: Declared, declared: dict[str, Declared], files: Collection[str]
) -> list[int]:
    lines = comment_of(text, each)
    said = " ".join(text.lines[number - 1] for number in lines)
    stays = (file.rpartition(".")[0] for file in declared if file not in files)
    return [] if any(re.search(rf"(?<![\w-]){re.escape(stem)}\b", said) for stem in stays if stem) else lines


def _apply_lines(text: SpecLines, gone: list[Declared]) -> Iterator[tuple[int, str | None]]:
    """What is left of each. Those in branches that are not taken count, or another build would fail."""
    builds, files = text.spec.builds, {each.file for each in gone}
    numbers = {each.number for each in gone if any(each in build.patches for build in builds)}
    by_hand = {step.line for build in builds for step in build.stack if step.file in files}
    for number, line in enumerate(text.body, 1):
        if macro := _APPLY.match(line):
            rest = line[macro.end() :]
            named = {int(found) for found in _NUMBER.findall(rest)}
            if (named and named <= numbers) or (
                not named and number in by_hand and not _AUTOMATIC.search(line)
            ):
                yield number, None
            elif named & numbers:
                yield (
                    number,
                    macro[0] + _NUMBER.sub(lambda found: "" if int(found[1]) in numbers else found[0], rest),
                )
        elif number in by_hand and not _AUTOMATIC.search(line):
            continued = takewhile(lambda each: each.rstrip().endswith("\\"), text.body[number - 1 :])
            yield from ((number + offset, None) for offset in range(len(list(continued)) + 1))


def _comment_in_prep(text: SpecLines, line: int) -> list[int]:
    """Unless another patch follows, of which it may speak too."""
    lines = text.comment_above(line)
    is_shared = any(map(_APPLY.match, text.lines[line : line + 1]))
    return [] if is_shared or any(_NOT_ITS_OWN.search(text.lines[each - 1]) for each in lines) else lines


def _emptied_conditions(lines: list[str], removed: set[int]) -> set[int]:
    found: set[int] = set()
    for first in (number for number in removed if number - 1 not in removed and number > 1):
        after = _next_kept(first, removed)
        around = [lines[number - 1].strip() for number in (first - 1, after) if number <= len(lines)]
        if around[0].startswith("%if") and around[1:] == ["%endif"]:
            found |= {first - 1, after}
    return found


def _doubled_blanks(lines: list[str], removed: set[int]) -> set[int]:
    blanks = {number for number, line in enumerate(lines[:-1], 1) if not line.strip()}
    gaps = ((first - 1, _next_kept(first, removed)) for first in removed if first - 1 not in removed)
    return {after for before, after in gaps if {before, after} <= blanks}


def _next_kept(number: int, removed: set[int]) -> int:
    while number in removed:
        number += 1
    return number


def _effects(spec: Spec, without: Collection[str]) -> dict[str, object]:
    """By architecture, since builds that differed only in these patches become one."""

    def of(build: Build) -> object:
        kept = (step for step in build.steps if not (isinstance(step, ApplyPatch) and step.file in without))
        files = [each.file for each in (*build.sources, *build.patches) if each.file not in without]
        return build.version, build.release, sorted(files), [replace(step, line=0, text="") for step in kept]

    return {architecture: of(build) for build in spec.builds for architecture in build.architectures}
