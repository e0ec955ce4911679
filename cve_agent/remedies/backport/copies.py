"""Finds other files of the prepared source that have the code which a fix changes, without the fix."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import Hunk, apply_edits
from cve_agent.package.source.tree import File, Tree
from cve_agent.package.syntax.languages import family_of
from cve_agent.package.syntax.scope import scope_at
from cve_agent.package.syntax.text import Text, has_word
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.fit import State, fit_hunks
from cve_agent.remedies.backport.layout import PACKAGED
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.site import namesakes
from cve_agent.remedies.backport.upstream import UpstreamCommit

# A shorter line, such as `i++;`, occurs in any file.
_TELLING_BYTES = 8
# The share of a function's lines that makes another one a copy: with the same name, and with another.
_NAMESAKE, _STRANGER = 0.3, 0.7


class Copy(NamedTuple):
    path: str
    """From the directory where patches apply; it may start with `..`."""
    original: str
    is_namesake: bool
    """It has the same name, or the same function, and so is that code and not code like it."""
    is_sibling: bool = False
    """Another function, which upstream released beside the fixed file and may well have left on purpose."""


class _Sample(NamedTuple):
    """A function that the fix changes; outside any, the whole file."""

    commit: UpstreamCommit
    file: FileFit
    names: tuple[bytes, ...]
    lines: frozenset[bytes]
    nearby: frozenset[bytes]
    """The old lines of its hunks."""
    clues: list[bytes]
    hunks: list[Hunk]
    """In the fix's own direction."""


def unfixed_copies(
    tree: Tree, overlay: Overlay, fits: Sequence[CommitFit], fixed: Sequence[str]
) -> list[Copy]:
    """`tree` is the build directory as %build meets it, with the fix. `fits` has the last commit first.

    Raises Unsupported for a file that cannot be read.
    """
    samples = [sample for fit in fits for file in fit.sources for sample in _samples(fit, file)]
    families = {family_of(sample.file.path) for sample in samples}
    own = {
        overlay.base.full_path(path) for path in (*fixed, *(overlay.target.others if overlay.target else ()))
    }
    clues = list({clue: None for each in samples for clue in (*each.names[-1:], *each.clues)})
    names = {posixpath.basename(sample.file.path) for sample in samples}
    found: dict[str, Copy] = {}
    for full_path, file in tree.root.walk():
        if type(file) is not File or family_of(full_path) not in families or full_path in own:
            continue
        if not (full_path.rpartition("/")[2] in names or file.may_hold(*clues)):
            continue
        path = posixpath.relpath(f"/{full_path}", f"/{overlay.base.directory}")
        try:
            copy = _copy(path, file.read(), samples, overlay)
        except Unsupported as error:
            raise Unsupported(f"{path} may be a copy of the code, and cannot be read: {error}") from None
        found |= {path: copy} if copy else {}
    return list(found.values())


def extended_to(found: Assessment, copies: Sequence[Copy]) -> list[UpstreamCommit]:
    """The commits, each with its diffs of a copied file repeated for the copies."""
    commits = []
    for fit in found.commits:
        pairs = [
            (each, file.diff)
            for each in copies
            for file in fit.sources
            if file.path == each.original and file.diff.old_path == file.diff.new_path
        ]
        files = (
            replace(diff, old_path=PACKAGED + each.path, new_path=PACKAGED + each.path)
            for each, diff in pairs
        )
        notes = (f"the change to {each.original} is also made in its copy {each.path}" for each, _ in pairs)
        commits.append(
            replace(fit.commit, files=(*fit.commit.files, *files), notes=(*fit.commit.notes, *notes))
        )
    return commits


def _flat(lines: Sequence[bytes]) -> frozenset[bytes]:
    flat = (line.translate(None, b" \t\r\n\1\2") for line in lines)
    return frozenset(line for line in flat if len(line) >= _TELLING_BYTES)


def _samples(fit: CommitFit, file: FileFit) -> Iterator[_Sample]:
    text = fit.before.text(file.path)
    by_function: dict[tuple[tuple[bytes, ...], range], list[int]] = {}
    for number, hunk in enumerate(file.hunks):
        for edit in hunk.edits:
            if edit.changes_code and edit.place:
                function = scope_at(text, edit.place.edit.start).function
                key = (function.names, function.rows) if function else ((), range(len(text.lines)))
                by_function.setdefault(key, []).append(number)
    for (names, rows), numbers in by_function.items():
        made = [
            edit.made.pattern
            for number in sorted(set(numbers))
            for edit in file.hunks[number].edits[:1]
            if edit.made
        ]
        old = [line.strip() for each in made for line in each.old.bare if is_telling(line.strip())]
        clues = sorted((line for line in old if b"\1" not in line and b"  " not in line), key=len)[-2:]
        added = _flat([line for each in made for line in each.new.bare]) - _flat(old)
        lines = _flat(text.bare[rows.start : rows.stop]) - added
        hunks = [each.hunk for each in made]
        yield _Sample(
            fit.commit, file, names, lines, _flat(old), clues if names or not text.language else [], hunks
        )


def _lines_of(data: bytes) -> set[bytes]:
    """Without parsing, which only a file that is much alike is worth. Comments at the ends may differ."""
    lines = set(data.translate(None, b" \t\r").split(b"\n"))
    return lines | {line.partition(b"/*")[0].partition(b"//")[0] for line in lines if b"/" in line}


def _copy(path: str, data: bytes, samples: list[_Sample], overlay: Overlay) -> Copy | None:
    present = _lines_of(data)
    text, sibling = None, None
    for sample in samples:
        is_named = posixpath.basename(path) == posixpath.basename(sample.file.path)
        has_name = bool(sample.names) and has_word(data, sample.names[-1])
        shares = [len(lines & present) / max(len(lines), 1) for lines in (sample.lines, sample.nearby)]
        if family_of(path) != family_of(sample.file.path) or max(shares) < _NAMESAKE:
            continue
        text = text or Text.of(path, data)
        is_namesake = _is_namesake(text, sample, is_named, has_name, shares[0])
        if not (is_namesake or _is_stranger(text, sample, shares)):
            continue
        if _has_fix(text, sample, samples) or (
            not path.startswith("..") and not overlay.base.roles.may_ship(path)
        ):
            continue
        # What is only like the code, in a file of upstream's own, upstream has seen and has left.
        is_same = is_namesake and (is_named or shares[0] >= _STRANGER)
        # A vendored module's files were all released together, so none is the package's own copy of another.
        is_same = is_same and not (overlay.target and path in overlay.target.files)
        if is_same or not _upstream_has(sample, overlay.upstream_path(path), present):
            if is_namesake or not _is_sibling(path, sample, overlay):
                return Copy(path, sample.file.path, is_namesake)
            sibling = Copy(path, sample.file.path, is_namesake, is_sibling=True)
    return sibling


def _is_sibling(path: str, sample: _Sample, overlay: Overlay) -> bool:
    """Where upstream's files can be read, they say whether it was left, and nothing is presumed."""
    return bool(
        sample.names
        and posixpath.dirname(path) == posixpath.dirname(sample.file.path)
        and overlay.exists(path)
        and overlay.original(path) is None
        and sample.commit.other_file(sample.file.diff.new_path or "") is None
    )


def _is_stranger(text: Text, sample: _Sample, shares: list[float]) -> bool:
    """The same code under another name. With no grammar, the hunks' own lines are all that is known of it."""
    if text.language is None:
        return len(sample.nearby) > 2 and shares[1] >= _STRANGER
    return bool(sample.names) and len(sample.lines) > 4 and min(shares) >= _STRANGER


def _is_namesake(text: Text, sample: _Sample, is_named: bool, has_name: bool, share: float) -> bool:
    if not sample.names:
        return is_named and share >= 0.5
    for function in namesakes(text, sample.names) if has_name else ():
        lines = _flat(text.bare[function.rows.start : function.rows.stop])
        shared = lines & sample.lines
        if len(shared) > 1 and len(shared) >= (_NAMESAKE if is_named else 0.5) * min(
            len(lines), len(sample.lines)
        ):
            return True
        if len(sample.nearby) > 1 and 2 * len(lines & sample.nearby) > len(sample.nearby):
            return True
    return False


def _has_fix(text: Text, sample: _Sample, samples: list[_Sample]) -> bool:
    """Whether the fix's commits can be taken out of that function. The samples of the last come first."""
    for each in samples:
        if (each.file.path, each.names) == (sample.file.path, sample.names):
            fits = fit_hunks(text, [hunk.reversed() for hunk in each.hunks], tolerant=True, undoing=True)
            edits = [edit for fit in fits for edit in fit.edits if edit.changes_code]
            if not all(edit.state is State.FITS and edit.place and edit.place.firm for edit in edits):
                return False
            places = sorted(edit.place.edit for edit in edits if edit.place)
            text = Text(apply_edits(text.lines, places), text.language)
    return True


def _upstream_has(sample: _Sample, path: str, present: set[bytes]) -> bool:
    shared = (sample.lines | sample.nearby) & present
    return 2 * len(shared & _lines_of(sample.commit.other_file(path) or b"")) > len(shared)
