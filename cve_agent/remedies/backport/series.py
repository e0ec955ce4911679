"""Fits a fix's commits, one on top of the other, to the packaged source."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import Edit, FileDiff, Hunk, split_lines
from cve_agent.package.patches.render import FileChange
from cve_agent.package.shipping.build_file import kind_of
from cve_agent.package.shipping.roles import Role
from cve_agent.remedies.backport.fit import EditFit, HunkFit, State, fit_hunks
from cve_agent.remedies.backport.layout import Layout
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.pattern import Method, Place
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of

_PLAIN_MODES = (None, "100644", "100755")


@dataclass(frozen=True)
class FileFit:
    diff: FileDiff
    path: str
    """In the packaged source."""
    role: Role
    hunks: list[HunkFit] = field(default_factory=list)
    whole: EditFit | None = None
    """How it stands as a whole: it is absent, or is created, deleted or renamed."""
    changes: list[FileChange] = field(default_factory=list)
    """What fits of it."""
    left_out: str | None = None

    @property
    def edits(self) -> list[EditFit]:
        return [*([self.whole] if self.whole else []), *(edit for hunk in self.hunks for edit in hunk.edits)]

    @property
    def essential(self) -> list[EditFit]:
        """The edits that change code."""
        return [edit for edit in self.edits if edit.changes_code]

    @property
    def fits(self) -> bool:
        return all(edit.state is State.FITS for edit in self.essential)


class CommitFit(NamedTuple):
    commit: UpstreamCommit
    before: Overlay
    files: list[FileFit]
    bookkeeping: tuple[FileChange, ...] = ()
    """What the build needs changed with it, such as a checksum."""

    @property
    def sources(self) -> list[FileFit]:
        return [file for file in self.files if file.role == "source"]

    @property
    def changes(self) -> list[FileChange]:
        kept = (change for file in self.files if not file.left_out for change in file.changes)
        return [*kept, *self.bookkeeping]

    @property
    def after(self) -> Overlay:
        return self.before.with_files({change.path: change.after for change in self.changes})


def fit_series(
    overlay: Overlay,
    commits: Sequence[UpstreamCommit],
    layout: Layout,
    *,
    tolerant: bool,
    without_tests: str | None = None,
) -> list[CommitFit]:
    """Forwards. Tests go in all together or not at all, since one may need the files of another."""
    fitted = []
    current = overlay
    for commit in commits:
        files = [
            _fit_file(current, commit, part, role, layout, tolerant)
            for diff in commit.files
            for part, role in _parts(current, diff, layout, apart=bool(without_tests))
        ]
        failed = next((file for file in files if not file.fits and _fails_for_tests(current, file)), None)
        if tolerant and failed and not without_tests:
            reason = f"the fix's tests do not all fit ({failed.path})"
            return fit_series(overlay, commits, layout, tolerant=tolerant, without_tests=reason)
        if tolerant:
            files = [replace(file, left_out=_why_left_out(file, without_tests)) for file in files]
        fitted.append(CommitFit(commit, current, files))
        current = fitted[-1].after
    return fitted


def undo_series(
    overlay: Overlay, commits: Sequence[UpstreamCommit], layout: Layout, *, tolerant: bool
) -> list[CommitFit]:
    """Backwards, source files only: here an edit that fits is one of the fix's that is present."""
    undone = []
    for commit in reversed(commits):
        parts = (each for diff in commit.files for each in _parts(overlay, diff, layout, apart=True))
        diffs = (part.reversed() for part, role in parts if role == "source")
        files = [
            _fit_file(overlay, commit, _uncopied(diff), "source", layout, tolerant, undoing=True)
            for diff in diffs
        ]
        undone.append(CommitFit(commit, overlay, files))
        overlay = undone[-1].after
        if not all(file.fits for file in files):
            break
    return undone


def _parts(overlay: Overlay, diff: FileDiff, layout: Layout, *, apart: bool) -> list[tuple[FileDiff, Role]]:
    """The diff and its role. With `apart`, a build file's hunks for tests are a part of their own."""
    roles = {overlay.role(layout.path(path)) for path in (diff.old_path, diff.new_path) if path}
    if "source" not in roles:
        return [(diff, min(roles))]
    tests = _test_hunks(overlay, layout.path(path_of(diff)), diff)
    if tests and len(tests) == len(diff.hunks):
        return [(diff, "test")]
    if not (tests and apart):
        return [(diff, "source")]
    others = tuple(hunk for hunk in diff.hunks if hunk not in tests)
    return [(replace(diff, hunks=others), "source"), (replace(diff, hunks=tests), "test")]


def _test_hunks(overlay: Overlay, path: str, diff: FileDiff) -> tuple[Hunk, ...]:
    is_build_file = kind_of(path) or path.endswith(("proj", ".filters"))
    if not (is_build_file and diff.old_path == diff.new_path and overlay.read(path)):
        return ()
    return tuple(hunk for hunk in diff.hunks if overlay.is_for_tests(path, hunk))


def _fails_for_tests(overlay: Overlay, file: FileFit) -> bool:
    return file.role == "test" or bool(file.role == "source" and _test_hunks(overlay, file.path, file.diff))


def _uncopied(diff: FileDiff) -> FileDiff:
    """A copy is present if its hunks can be taken out of the new file."""
    return replace(diff, new_path=diff.old_path, copied=False) if diff.copied else diff


def _why_left_out(file: FileFit, without_tests: str | None) -> str | None:
    if file.role == "test":
        return without_tests
    exact = all(
        edit.state is State.FITS and (not edit.place or edit.place.method is Method.EXACT)
        for edit in file.edits
    )
    return "documentation or CI that does not apply" if file.role == "documentation" and not exact else None


def _fit_file(
    overlay: Overlay,
    commit: UpstreamCommit,
    diff: FileDiff,
    role: Role,
    layout: Layout,
    tolerant: bool,
    *,
    undoing: bool = False,
) -> FileFit:
    fit = FileFit(diff, layout.path(path_of(diff)), role)
    try:
        if diff.obstacle or diff.old_mode not in _PLAIN_MODES or diff.new_mode not in _PLAIN_MODES:
            raise Unsupported(diff.obstacle or "it changes a symbolic link or a submodule")
        if fit.role != "source" and (taint := overlay.taint(fit.path)):
            raise Unsupported(taint)
        if diff.old_path is None:
            return _creation(overlay, fit)
        if diff.new_path is None:
            return _deletion(overlay, fit)
        return _modification(overlay, fit, layout.path(diff.new_path), commit, tolerant, undoing)
    except Unsupported as error:
        return _as_whole(fit, State.MISFIT, str(error))


def _as_whole(fit: FileFit, state: State, reason: str = "", change: FileChange | None = None) -> FileFit:
    return replace(fit, whole=EditFit(state, True, reason=reason), changes=[change] if change else [])


def _same_content(overlay: Overlay, path: str, lines: list[bytes]) -> bool:
    text = overlay.text(path)
    return text.code == type(text)(lines, text.language).code


def _creation(overlay: Overlay, fit: FileFit) -> FileFit:
    lines = [line for hunk in fit.diff.hunks for line in hunk.new]
    if overlay.exists(fit.path):
        if _same_content(overlay, fit.path, lines):
            return _as_whole(fit, State.PRESENT)
        raise Unsupported("the fix creates this file, but it exists with other content")
    if not overlay.can_create(fit.path):
        raise Unsupported("a link or another file is in the way")
    change = FileChange(fit.path, None, (Edit(0, 0, tuple(lines)),), new_mode=fit.diff.new_mode)
    return _as_whole(fit, State.FITS, change=change)


def _deletion(overlay: Overlay, fit: FileFit) -> FileFit:
    if not overlay.exists(fit.path):
        return _as_whole(fit, State.PRESENT)
    if not _same_content(overlay, fit.path, [line for hunk in fit.diff.hunks for line in hunk.old]):
        raise Unsupported("the fix deletes this file, but its content differs here")
    return _as_whole(fit, State.FITS, change=_removal(overlay, fit))


def _removal(overlay: Overlay, fit: FileFit) -> FileChange:
    edit = Edit(0, len(overlay.text(fit.path).lines), ())
    return FileChange(fit.path, overlay.read(fit.path), (edit,), deletes=True, old_mode=fit.diff.old_mode)


def _modification(
    overlay: Overlay, fit: FileFit, target: str, commit: UpstreamCommit, tolerant: bool, undoing: bool
) -> FileFit:
    diff = fit.diff
    if not overlay.exists(fit.path):
        raise Unsupported("the file is not in the packaged source")
    # A rewritten diff is no longer between the blobs that it names.
    known = () if commit.notes else filter(None, (overlay.text(fit.path), overlay.original(fit.path)))
    versions = commit.versions(diff, (text.data for text in known)) if fit.role == "source" else None
    hunks = fit_hunks(
        overlay.text(fit.path),
        diff.hunks,
        tolerant=tolerant,
        versions=versions,
        undoing=undoing,
    )
    places: list[Place] = [
        edit.place for hunk in hunks for edit in hunk.edits if edit.place and edit.state is State.FITS
    ]
    edits = tuple(sorted((place.edit for place in places), key=lambda edit: (edit.start, edit.end)))
    change = FileChange(
        fit.path, overlay.read(fit.path), edits, old_mode=diff.old_mode, new_mode=diff.new_mode
    )
    if target == fit.path:
        return replace(fit, hunks=hunks, changes=[change] if edits or diff.old_mode != diff.new_mode else [])
    if overlay.exists(target) or not overlay.can_create(target):
        raise Unsupported(f"the fix moves or copies this file to {target}, which exists")
    made = FileChange(
        target, None, (Edit(0, 0, tuple(split_lines(change.after or b""))),), new_mode=diff.new_mode
    )
    changes = [made] if diff.copied else [_removal(overlay, fit), made]
    return replace(fit, hunks=hunks, whole=EditFit(State.FITS, True), changes=changes)
