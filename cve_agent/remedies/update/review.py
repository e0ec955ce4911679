"""What else an update changes: the size of the step, upstream's commits, the soname and the licence."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from cve_agent.base.logs import printable
from cve_agent.base.versions import numbers
from cve_agent.base.wording import first_of
from cve_agent.package.shipping.names import suggested_role
from cve_agent.remedies.update.contents import Contents
from cve_agent.remedies.update.releases import Releases

_LICENCE = re.compile(r"(?i)(?:licen[sc]es/.*|[\w.-]*(?:licen[sc]e|copying|copyright)[\w.-]*)")
_YEARS = re.compile(rb"\b(?:19|20)\d\d(?:\s*[-,]\s*(?:(?:19|20)?\d\d|present)\b)*")
_BUILD_FILE = re.compile(
    r"(?:[^/]+/){0,2}(?:configure\.(?:ac|in)|(?:GNU)?[Mm]akefile(?:\.am|\.so\w+)?|CMakeLists\.txt|meson\.build"
    r"|\w+\.m4|\w*(?i:version)\w*\.(?:sh|cmake|dat))"
)
_SETS_SONAME = re.compile(
    rb"(?im)^[ \t]*((?!#|dnl).{0,60}?(?:so_?(?:version|name|major)|version[-_]?(?:info|change|del)"
    rb"|lt_?(?:current|age)|interface_?(?:version|age)|lib_?major)\w{0,20}\W{1,6}[0-9].{0,60})"
)
_VALUE = rb"""[ \t]*[=:,]?[ \t]*["'\[]?"""
_LIBTOOL = re.compile(rb"(?:version-info|VERSION_?INFO)" + _VALUE + rb"(\d+):\d+:(\d+)")
_CURRENT, _AGE = (
    re.compile(word + rb"\]?" + _VALUE + rb"(\d+)") for word in (rb"CURRENT", rb"(?:_|\bLIB)AGE")
)
_SONAME = re.compile(
    rb"(?:SO_?(?:VERSION|NAME|MAJOR)|so_?version|ABI_VERSION)(?:_MAJOR)?" + _VALUE + rb"(\d+(?:\.\d+)*)"
)
_MAX_NAMED = 5


def review(
    versions: tuple[str, str], old: Contents | None, new: Contents, releases: Releases
) -> tuple[list[str], list[str]]:
    """One line on each subject, and those of them that need a reviewer's attention."""
    lines = [_step(*versions), _commits(releases)]
    if old:
        lines += [_soname(old, new), _licence(old, new)]
    else:
        lines.append(("the soname and the licence were not compared, as the old archive cannot be had", True))
    return [printable(text) for text, _ in lines], [printable(text) for text, warns in lines if warns]


def _step(old: str, new: str) -> tuple[str, bool]:
    pairs = zip_longest(numbers(old), numbers(new), fillvalue=0)
    place = next((index for index, (was, now) in enumerate(pairs) if was != now), 2)
    return f"{old} to {new} is a {('major', 'minor', 'patch-level')[min(place, 2)]} step", place < 2


def _commits(releases: Releases) -> tuple[str, bool]:
    subjects = [each.subject[:80] for each in releases.commits if not each.is_merge]
    if not (subjects and releases.old and releases.new):
        return "the commits between the releases are not known, without upstream's tags", False
    newest = first_of([f'"{subject}"' for subject in subjects], _MAX_NAMED)
    count = f"{len(subjects)} commit{'s' * (len(subjects) > 1)}"
    return f"upstream made {count} from {releases.old.name} to {releases.new.name}: {newest}", False


def _soname(old: Contents, new: Contents) -> tuple[str, bool]:
    before, after = dict(_sonames(old)), dict(_sonames(new))
    changed = [
        f"{before[path]} to {after[path]} in {path}"
        for path in after
        if before.get(path, after[path]) != after[path]
    ]
    if changed:
        return (
            f"the soname changes, from {first_of(changed, _MAX_NAMED)}; see to %files and its users",
            True,
        )
    if same := [path for path in after if path in before]:
        return f"the soname stays, by {first_of(same, _MAX_NAMED)}", False
    was, now = _soname_lines(old), _soname_lines(new)
    if new_lines := [line for line in now if line not in was]:
        return f"the soname may change, by {first_of(new_lines, _MAX_NAMED)}", True
    return (
        "no line that sets a soname changes" if now else "the build files set no soname that was found",
        False,
    )


def _soname_lines(contents: Contents) -> list[str]:
    """For build files that compute it."""
    found = (
        (path, line) for path in _build_files(contents) for line in _SETS_SONAME.findall(contents.read(path))
    )
    return [f"`{line.strip().decode(errors='replace')}` in {path}" for path, line in found]


def _build_files(contents: Contents) -> list[str]:
    return [
        path for path in contents.files if _BUILD_FILE.fullmatch(path) and suggested_role(path) == "source"
    ]


def _sonames(contents: Contents) -> Iterator[tuple[str, str]]:
    """Libtool's is its `current` less its `age`."""
    for path in _build_files(contents):
        text = re.sub(rb"(?m)^[ \t]*(?:#|dnl ).*", b"", contents.read(path))
        pairs = _LIBTOOL.findall(text) or zip(_CURRENT.findall(text), _AGE.findall(text), strict=False)
        found = [str(int(current[:9]) - int(age[:9])) for current, age in pairs]
        if found := found or [each.decode() for each in _SONAME.findall(text)]:
            yield path, "/".join(dict.fromkeys(found))


def _licence(old: Contents, new: Contents) -> tuple[str, bool]:
    paths = sorted(set(filter(_LICENCE.fullmatch, (*old.files, *new.files))))
    changed = [
        f"{path} {'is new' if path not in old.files else 'is gone' if path not in new.files else 'differs'}"
        for path in paths
        if _YEARS.sub(b"", old.read(path)).split() != _YEARS.sub(b"", new.read(path)).split()
    ]
    if changed:
        return f"the licence files change: {first_of(changed, _MAX_NAMED)}; check the License tag", True
    if paths:
        return f"the licence stays, but for years and spacing, in {first_of(paths, _MAX_NAMED)}", False
    return "neither archive has a licence file at its top", False
