"""Which upstream commit brought in a name or a line that this release lacks."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import partial

from cve_agent.package.syntax.languages import family_of
from cve_agent.package.syntax.text import has_word, words
from cve_agent.remedies.backport.alignment import window_around
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.history import Revision
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.pattern import Wanted
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.site import KnownSite
from cve_agent.remedies.backport.upstream import path_of

_MAX_NAMES = 6
_MAX_LINES = 12
_MAX_NEIGHBOURS = 150
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n]{1,200})')


def _misfits(file: FileFit) -> list[Wanted]:
    return [edit.wanted for edit in file.essential if edit.state is not State.FITS and edit.wanted]


def lacking_names(fit: CommitFit, missing: Collection[bytes]) -> list[tuple[FileFit, bytes]]:
    """Those that the guard missed, and those of the edits that do not fit which no packaged file has."""
    found: dict[bytes, FileFit] = {}
    for file in fit.sources:
        found |= {name: file for name in missing if has_word(file.diff.raw, name)}
        data, versions = fit.before.read(file.path) or b"", fit.commit.versions(file.diff)
        for wanted in _misfits(file)[:_MAX_LINES] if versions else ():
            code = [
                *wanted.site.names,
                *wanted.removed,
                *wanted.added.code,
                *wanted.before[:1],
                *wanted.after[:1],
            ]
            for name in dict.fromkeys(word for key in code for word in words(re.sub(rb'".*"', b"", key))):
                is_new = versions and has_word(versions.before.data, name) and not has_word(data, name)
                if is_new and len(found) < _MAX_NAMES and name not in found and not fit.before.has_word(name):
                    found[name] = file
    return [(file, name) for name, file in found.items()][:_MAX_NAMES]


def origin_of_name(fit: CommitFit, file: FileFit, name: bytes) -> Revision | None:
    """In the changed file, or else in one of those that it can take names from."""
    commit, path = fit.commit, path_of(file.diff)
    if not (commit.history and commit.sha):
        return None
    prefix = path.removesuffix(file.path) if path.endswith(file.path) else ""
    paths = [*(prefix + each for each in _neighbours(fit, file) if each != file.path), path]
    blobs = commit.history.read([f"{commit.sha}^:{each}" for each in paths])
    holding = [each for each, blob in zip(paths, blobs, strict=True) if blob and has_word(blob, name)]
    return commit.history.origin(commit.sha, holding[0], partial(has_word, word=name)) if holding else None


def _neighbours(fit: CommitFit, file: FileFit) -> list[str]:
    """The headers that it includes; in other languages, the files beside it."""
    overlay = fit.before
    if not overlay.text(file.path).is_c:
        place = (posixpath.dirname(file.path), family_of(file.path))
        return [path for path in overlay.paths() if (posixpath.dirname(path), family_of(path)) == place][
            :_MAX_NEIGHBOURS
        ]
    found = [file.path]
    for path in found:
        for name in _INCLUDE.findall(overlay.read(path) or b"") if len(found) < _MAX_NEIGHBOURS else ():
            found += [
                each
                for each in overlay.named(posixpath.basename(name.decode(errors="replace")))[:3]
                if each not in found
            ]
    return found


def origins_of_lines(fit: CommitFit) -> Iterator[Revision | None]:
    """For each line in which upstream's file differs from the packaged one at an edit that does not fit."""
    commit = fit.commit
    for file in fit.sources:
        if not (commit.history and commit.sha and (misfits := _misfits(file))):
            continue
        text = fit.before.text(file.path)
        ours = _flat(text.data)
        theirs = _flat(commit.history.read([f"{commit.sha}^:{path_of(file.diff)}"])[0] or b"")
        lines: dict[bytes, bool] = {}
        for wanted in misfits:
            near = [*wanted.removed, *wanted.before[:1], *wanted.after[:3]]
            own = [
                line
                for key in near
                if is_telling(key) and (line := _flat(key)) not in ours and line in theirs
            ]
            lines |= dict.fromkeys(own, True)
            site = wanted.site
            if (
                not own
                and isinstance(site, KnownSite)
                and (window := window_around(text, site, len(wanted.removed)))
            ):
                extra = map(
                    _flat, filter(is_telling, text.code[window.packaged.start : window.packaged.stop])
                )
                lines |= {line: False for line in extra if line not in theirs}
        for line, is_upstreams in list(lines.items())[:_MAX_LINES]:
            yield commit.history.origin(commit.sha, path_of(file.diff), partial(_has, line, is_upstreams))


def _flat(data: bytes) -> bytes:
    return data.translate(None, b" \t\r\n\1\2").replace(b"\3", b"/")


def _has(line: bytes, expected: bool, data: bytes) -> bool:
    return (line in _flat(data)) is expected
