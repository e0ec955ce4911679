"""Edits that let a patch reach an archive which the spec unpacks only after it has applied its patches."""

import re

from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.plan import Enter, Spec, Unpack
from cve_agent.package.spec.reader import SECTION

_TAR = re.compile(r"\s*tar\s[^;&|$`\\]*")
_REMOVAL = re.compile(r"\s*rm\s+-[rf]+\s+[\w./-]+\s*")
_NO_EFFECT = re.compile(r"""\s*(#.*|(export\s+)?\w+=("[^"`]*"|'[^']*'|[^\s;&|`\\]*)\s*)?\s*""")
_AUTOSETUP = re.compile(r"\s*%autosetup\b[^\\]*")
_STRIP = re.compile(r"\s+-p ?[0-9]+\b")
_NO_PATCHES = re.compile(r"\s-[a-zA-Z]*N\b")


def moved_into_prep(spec: Spec) -> Spec | None:
    """With the `tar` line that opens %build at the end of %prep, where it has the same effect."""
    lines = _lines(spec)
    sections = [(row, found[1].lower()) for row, line in enumerate(lines) if (found := SECTION.match(line))]
    names = [name for _, name in sections]
    if names.count("prep") != 1 or names.count("build") != 1 or "conf" in names:
        return None
    start, end_of_prep = sections[names.index("build")][0] + 1, sections[names.index("prep") + 1][0]
    commands = [row for row in range(start, len(lines)) if not _NO_EFFECT.fullmatch(lines[row])][:2]
    last = next((row for row in commands if not _REMOVAL.fullmatch(lines[row])), None)
    if end_of_prep >= start or last is None or not _TAR.fullmatch(lines[last]):
        return None
    first = commands[0]
    while lines[first - 1].lstrip().startswith("#"):
        first -= 1
    moved = [row for row in range(first, last + 1) if row in commands or lines[row].lstrip().startswith("#")]
    gone = {
        *moved,
        *([last + 1] if first == start and not "".join(lines[last + 1 : last + 2]).strip() else []),
    }
    place = max(row for row in range(end_of_prep) if lines[row].strip()) + 1
    rest = [line for row, line in enumerate(lines) if row >= place and row not in gone]
    edited = _evaluated(spec, [*lines[:place], *(lines[row] for row in moved), *rest])
    for old, new in zip(spec.builds, edited.builds, strict=False):
        entered = [step.directory for step in old.steps if isinstance(step, Enter)]
        added = new.steps[len(old.steps) :]
        if entered[-1:] != [old.source_directory] or not (added and isinstance(added[-1], Unpack)):
            return None
    return edited if len(edited.builds) == len(spec.builds) else None


def patched_after(spec: Spec, unpack: Unpack) -> Spec | None:
    """With %autosetup's patches left to an %autopatch after that step. The caller compares the outcomes."""
    lines = _lines(spec)
    rows = [row for row, line in enumerate(lines[: unpack.line - 1]) if _AUTOSETUP.fullmatch(line)]
    if len(rows) != 1 or _NO_PATCHES.search(line := lines[rows[0]]):
        return None
    ending = "\r" * line.endswith("\r")
    strip = "".join(_STRIP.findall(line))
    lines[rows[0]] = _STRIP.sub("", line).replace("%autosetup", "%autosetup -N", 1)
    lines.insert(unpack.line, f"%autopatch{strip}{ending}")
    return _evaluated(spec, lines)


def _lines(spec: Spec) -> list[str]:
    return spec.content.decode(errors="surrogateescape").split("\n")


def _evaluated(spec: Spec, lines: list[str]) -> Spec:
    return evaluate("\n".join(lines).encode(errors="surrogateescape"), spec.directory, spec.settings)
