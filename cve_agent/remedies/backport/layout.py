"""Maps upstream's paths to the packaged source: another top directory, or a file that was moved."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.syntax.languages import suffix_of
from cve_agent.remedies.backport.fit import State, fit_hunks
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.upstream import UpstreamCommit

PACKAGED = "/"
"""Starts a path that is already the packaged source's. None of upstream's is absolute."""
_MAX_SEARCHED_BYTES = 1 << 20
_MAX_CANDIDATES = 20
_MAX_RENAMES = 3


@dataclass(frozen=True)
class Layout:
    stripped: str = ""
    added: str = ""
    """Directory prefixes, each empty or ending in a slash."""
    moved: dict[str, str] = field(default_factory=dict)

    def path(self, upstream: str) -> str:
        if upstream.startswith(PACKAGED):
            return upstream.removeprefix(PACKAGED)
        if upstream in self.moved:
            return self.moved[upstream]
        return self.added + upstream.removeprefix(self.stripped)


def find_layout(overlay: Overlay, commits: Sequence[UpstreamCommit], *, tolerant: bool) -> Layout:
    """Raises Unsupported if the source holds several copies of what the fix changes."""
    needed = needed_files(overlay, commits)
    if overlay.target:
        layout = Layout(overlay.target.prefix, overlay.target.directory)
    elif not needed or any(map(overlay.exists, needed)):
        layout = Layout()
    else:
        layout = _shifted(overlay, list(needed), tolerant)
    taken = {layout.path(path) for commit in commits for diff in commit.files if (path := diff.new_path)}
    for path, (commit, diff) in needed.items():
        if (
            tolerant
            and not overlay.exists(layout.path(path))
            and diff.new_path == path
            and not overlay.taint(layout.path(path))
        ):
            found = _moved_to(overlay, commit, diff, taken) or _renamed_from(overlay, commit, path, layout)
            if found and found not in taken:
                layout.moved[path] = found
                taken.add(found)
    return layout


def needed_files(
    overlay: Overlay, commits: Sequence[UpstreamCommit]
) -> dict[str, tuple[UpstreamCommit, FileDiff]]:
    """The source files that must exist before the first commit, each with the first diff of it."""
    needed: dict[str, tuple[UpstreamCommit, FileDiff]] = {}
    made: set[str | None] = set()
    for commit in commits:
        for diff in commit.files:
            if diff.old_path and diff.old_path not in made and _is_source(overlay, diff.old_path):
                needed.setdefault(diff.old_path, (commit, diff))
            made.add(diff.new_path)
    return needed


def _is_source(overlay: Overlay, path: str) -> bool:
    """Until the layout is known, the build cannot say what a path that it lacks is."""
    packaged = overlay.target.packaged(path) if overlay.target else path
    return (overlay.role(packaged) if overlay.exists(packaged) else suggested_role(path)) == "source"


def _renamed_from(overlay: Overlay, commit: UpstreamCommit, path: str, layout: Layout) -> str | None:
    """The name that upstream's history gives the file, as far back as this release."""
    earlier = (commit.sha, path) if commit.sha else None
    for _ in range(_MAX_RENAMES):
        earlier = commit.history.earlier_path(*earlier) if earlier and commit.history else None
        if earlier and overlay.exists(layout.path(earlier[1])):
            return layout.path(earlier[1])
    return None


def _shifted(overlay: Overlay, paths: list[str], tolerant: bool) -> Layout:
    """A monorepo's directory taken off, or a bundled copy's directory put on, if then every path exists."""
    shared = posixpath.commonpath([posixpath.dirname(path) for path in paths]).split("/")
    for count in range(1, len(shared) + 1):
        layout = Layout(stripped="/".join(shared[:count]) + "/")
        if all(overlay.exists(layout.path(path)) for path in paths):
            return layout
    copies = [path for path in overlay.named(posixpath.basename(paths[0])) if path.endswith(f"/{paths[0]}")]
    layouts = [Layout(added=copy.removesuffix(paths[0])) for copy in copies if tolerant]
    layouts = [layout for layout in layouts if all(overlay.exists(layout.path(path)) for path in paths)]
    layouts = [layout for layout in layouts if overlay.role(layout.path(paths[0])) == "source"]
    if len(layouts) > 1:
        places = ", ".join(layout.added for layout in layouts[:5])
        raise Unsupported(f"the source holds {paths[0]} more than once, under {places}")
    return layouts[0] if layouts else Layout()


def _moved_to(overlay: Overlay, commit: UpstreamCommit, diff: FileDiff, taken: set[str]) -> str | None:
    """The one file in which every hunk finds its own function and lines."""
    path = diff.old_path or ""
    clues = {line.strip() for hunk in diff.hunks for line in hunk.old if is_telling(line.strip())}
    if diff.obstacle or len(clues) < 2:
        return None
    longest = sorted(clues, key=lambda clue: (-len(clue), clue))[:6]
    counts = {
        other: sum(clue in data for clue in longest)
        for other, file in overlay.base.files.items()
        if other.endswith(suffix_of(path) or posixpath.basename(path))
        and other not in taken
        and (not overlay.target or other in overlay.target.files)
        and file.size <= _MAX_SEARCHED_BYTES
        and file.may_hold(*longest)
        and (data := overlay.read(other))
    }
    candidates = [other for other, count in counts.items() if count >= 2 and overlay.role(other) == "source"]
    fitting = [other for other in candidates[:_MAX_CANDIDATES] if _holds(overlay, other, diff)]
    if len(fitting) != 1 or len(candidates) > _MAX_CANDIDATES:
        return None
    # A file in which upstream has that code as well is a sibling of the changed one, not its earlier self.
    theirs = commit.other_file(overlay.upstream_path(fitting[0])) or b""
    return None if 2 * sum(clue in theirs for clue in longest) >= counts[fitting[0]] else fitting[0]


def _holds(overlay: Overlay, path: str, diff: FileDiff) -> bool:
    edits = [
        edit
        for fit in fit_hunks(overlay.text(path), diff.hunks, tolerant=True)
        for edit in fit.edits
        if edit.changes_code
    ]
    return bool(edits) and all(
        edit.state is not State.MISFIT and not (edit.place and edit.place.renamed_function) for edit in edits
    )
