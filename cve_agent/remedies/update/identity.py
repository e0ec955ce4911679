"""Checks that an archive is the release that it is taken for."""

import hashlib
import re
from collections import Counter
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.base.versions import tokens
from cve_agent.package.syntax.languages import language_of
from cve_agent.remedies.update.contents import Contents
from cve_agent.remedies.update.releases import Releases

_STATED = {
    "configure": rb"(?m)^PACKAGE_VERSION='([^'\n]+)'",
    "configure.ac": rb"AC_INIT\([^,()]*,\s*\[?v?([0-9][\w.]*)",
    "PKG-INFO": rb"(?m)^Version: *(\S+)",
    "pyproject.toml": rb"""(?m)^version *= *["']([^"'\n]+)""",
    "Cargo.toml": rb'(?m)^version *= *"([^"\n]+)',
    "package.json": rb'"version" *: *"([^"\n]+)',
    "META.json": rb'(?m)^ {0,4}"version" *: *"?v?([^",\n]+)',
    "meson.build": rb"\bversion *: *'([0-9][^'\n]*)",
    "CMakeLists.txt": rb"(?i)\bproject *\([^()]{0,300}?\bVERSION\s+\"?([0-9.]+)",
    "VERSION": rb"\Av?(\S+)",
}
_SAMPLED = 200
_SHARED = 5
"""Two releases of one project share at least one in this many of their files' paths."""


class Identity(NamedTuple):
    checks: list[str]
    prefix: str | None = None
    """Where the archive's files are in upstream's repository. None unless they were compared with its tag."""


def identify(
    name: str, old: Contents | None, new: Contents, versions: tuple[str, str], releases: Releases
) -> Identity:
    """Raises Unsupported if it is another release."""
    if old and new.is_same_as(old):
        raise Unsupported(f"{name} holds the same files as the archive of {versions[0]}")
    agreeing, others = _stated(old, new, versions)
    checks = [f"its {path} gives that version" for path in agreeing[:1]]
    if (prefix := _prefix(new, releases)) is not None:
        return Identity([*checks, _compared(name, new, releases, prefix)], prefix)
    if old and _SHARED * len(old.files.keys() & new.files.keys()) < min(len(old.files), len(new.files)):
        others.append(f"it has few of the files of {versions[0]}")
    elif agreeing:
        return Identity(checks)
    if others:
        raise Unsupported(
            f"{name} does not seem to be {versions[1]}: {others[-1]}; with --upstream, its tag decides"
        )
    return Identity([])


def _stated(old: Contents | None, new: Contents, versions: tuple[str, str]) -> tuple[list[str], list[str]]:
    """The files that give the new version, and those that gave the old one and now give another."""
    agreeing, others = [], []
    for path, pattern in _STATED.items():
        was, now = (each and re.search(pattern, each.read(path)) for each in (old, new))
        said = now[1].decode(errors="replace")[:100] if now else ""
        if tokens(said) == tokens(versions[1]):
            agreeing.append(path)
        elif said and was and tokens(was[1].decode(errors="replace")) == tokens(versions[0]):
            others.append(f"its {path} gives the version {printable(said)}")
    return agreeing, others


def _prefix(new: Contents, releases: Releases) -> str | None:
    """A release may be made from one folder of the repository."""
    votes: Counter[str] = Counter()
    paths = list(releases.changed_blobs)
    for path in paths[:: len(paths) // _SAMPLED + 1]:
        starts = [0, *(found.end() for found in re.finditer("/", path))]
        votes.update(next(([path[:start]] for start in starts if path[start:] in new.files), []))
    return min(votes, key=lambda prefix: (-votes[prefix], len(prefix)), default=None)


def _compared(name: str, new: Contents, releases: Releases, prefix: str) -> str:
    """Making a release stamps a few files, but leaves no changed code as it was in the release before."""
    assert releases.old and releases.new
    same = total = 0
    for path, (before, after) in releases.changed_blobs.items():
        if not (path.startswith(prefix) and (inside := path.removeprefix(prefix)) in new.files):
            continue
        data = new.read(inside)
        state = hashlib.new(
            "sha1" if len(after) == 40 else "sha256", b"blob %d\0" % len(data), usedforsecurity=False
        )
        state.update(data)
        if state.hexdigest() == before and language_of(path):
            problem = f"its {printable(inside)} is still as in {printable(releases.old.name)}"
            raise Unsupported(f"{name} is not upstream's {printable(releases.new.name)}: {problem}")
        same, total = same + (state.hexdigest() == after), total + 1
    old, tag = printable(releases.old.name), printable(releases.new.name)
    found = f"{same} of the {total} files that changed since {old} are as in the tag {tag}"
    if 2 * same < total:
        raise Unsupported(f"{name} is not upstream's release: only {found}")
    return found
