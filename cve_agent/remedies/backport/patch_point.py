"""The point of %prep at which a new patch would be applied, on every architecture."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.source.package import PackageSource, source_root
from cve_agent.package.source.replay import one_directory, replay
from cve_agent.package.source.tree import File, Tree
from cve_agent.package.spec.edit import patch_slot
from cve_agent.package.spec.plan import Enter, Slot, Unpack
from cve_agent.package.spec.scripts import scripts_of
from cve_agent.remedies.backport.layout import needed_files
from cve_agent.remedies.backport.overlay import Base, Overlay
from cve_agent.remedies.backport.target import Target
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.remedies.backport.vendored.requirements import requirements_of, unmet
from cve_agent.remedies.backport.vendored.targets import (
    Targets,
    holders_of,
    named_components,
    targets_of,
    why_none,
)

if TYPE_CHECKING:
    from cve_agent.package.components.inventory import Inventory

_EDIT_IN_PLACE = re.compile(
    r"\b(sed|perl)\s+(-\w+\s+)*(-\w*i|--in-place)|\b(dos2unix|chmod|touch)\b|%\{?(py3_shebang_fix|pom_)"
)


@dataclass(frozen=True)
class PatchPoint:
    overlays: tuple[Overlay, ...]
    """One for each of the spec's builds."""
    source: PackageSource
    inventory: Callable[[], Inventory]
    """Made when first asked for, which a fix to the package's own code seldom does."""
    slot: Slot | None = None
    after: Unpack | None = None
    obstacle: str = ""
    """Why the spec takes no new patch. The overlays are then the finished source, which can still be read."""

    def targets(self, commits: Sequence[UpstreamCommit]) -> Targets:
        """Raises Unsupported if the fix is for a component, and the source has no copy to take it."""
        found = self.find_targets(commits)
        # A bundled C library has no manifest, and is found by the fix's paths.
        if not found.found and any(component.ecosystem for component in named_components(commits)):
            raise Unsupported(why_none(self.inventory(), commits, found.unreached))
        return found

    def find_targets(self, commits: Sequence[UpstreamCommit]) -> Targets:
        if any(commit.components for commit in commits) or holders_of(self.source, commits):
            return targets_of(self.inventory(), self.overlays[0], commits)
        return Targets([], [])

    def unmet(self, commits: Sequence[UpstreamCommit], changed: Sequence[str]) -> str | None:
        """Which vendored copy stays behind what the fix asks for in a manifest."""
        wanted = requirements_of(commits)
        return unmet(self.inventory(), wanted, changed) if wanted else None


class LaterSteps(NamedTuple):
    """What the rest of %prep does to the files of a fix."""

    lost: str | None = None
    """One is deleted or overwritten."""
    doubt: str | None = None
    """One is edited, or a command that is not replayed may touch it."""
    edits: tuple[str, ...] = ()
    """Each edit in place, with its command."""


class PatchPoints:
    def __init__(self, source: PackageSource) -> None:
        self._source = source
        self._inventory = cache(partial(_inventory_of, source))
        self._known: dict[Unpack | None, PatchPoint] = {}

    def for_fix(self, commits: Sequence[UpstreamCommit]) -> PatchPoint:
        """After the last patch; or, if the fix's files come from an archive unpacked later, after that."""
        point = self._at(None)
        if point.slot is None:
            return point
        later = [
            step
            for step in self._source.spec.builds[0].steps[point.slot.positions[0] :]
            if isinstance(step, Unpack)
        ]
        if not later:
            return point
        finished = self._finished("")
        counts = [len(each.find_targets(commits).found) for each in (point, finished)]
        early, late = point.overlays[0], finished.overlays[0]
        paths = list(needed_files(early, commits))
        if counts[0] < counts[1] or (not any(counts) and not _holds(early, paths) and _holds(late, paths)):
            return self._at(later[-1])
        return point

    def _at(self, after: Unpack | None) -> PatchPoint:
        if after not in self._known:
            spec = self._source.spec
            try:
                slot = patch_slot(spec, after=after)
            except Unsupported as error:
                self._known[after] = self._finished(str(error))
            else:
                trees = (self._source.tree(index, position) for index, position in enumerate(slot.positions))
                overlays = tuple(
                    Overlay(Base(tree, one_directory(tree, slot.directory), scripts_of(spec)))
                    for tree in trees
                )
                self._known[after] = PatchPoint(overlays, self._source, self._inventory, slot, after)
        return self._known[after]

    def _finished(self, obstacle: str) -> PatchPoint:
        trees = ((self._source.tree(index), build) for index, build in enumerate(self._source.spec.builds))
        return PatchPoint(
            tuple(
                Overlay(Base(tree, source_root(tree, build), scripts_of(self._source.spec)))
                for tree, build in trees
            ),
            self._source,
            self._inventory,
            obstacle=obstacle,
        )


def _inventory_of(source: PackageSource) -> Inventory:
    # Imported here, because its readers of manifests take a tenth of a small backport's time to load.
    from cve_agent.package.components.inventory import Inventory

    return Inventory(source)


def _holds(overlay: Overlay, paths: list[str]) -> bool:
    return all(
        any(f"/{found}".endswith(f"/{path}") for found in overlay.named(posixpath.basename(path)))
        for path in paths
    )


def with_changes(point: PatchPoint, files: dict[str, bytes | None]) -> PatchPoint:
    return replace(point, overlays=tuple(overlay.with_files(files) for overlay in point.overlays))


def within(point: PatchPoint, target: Target | None) -> PatchPoint:
    return replace(point, overlays=tuple(replace(overlay, target=target) for overlay in point.overlays))


def taint_of(point: PatchPoint, paths: Sequence[str]) -> str | None:
    reasons = (
        f"{path}: {reason}" for overlay in point.overlays for path in paths if (reason := overlay.taint(path))
    )
    return next(reasons, None)


def finished_trees(source: PackageSource, point: PatchPoint) -> Iterator[tuple[Overlay, Tree]]:
    """For each build, the build directory as %build would meet it, with the changes made so far."""
    for index, overlay in enumerate(point.overlays):
        steps = source.spec.builds[index].steps[point.slot.positions[index] :] if point.slot else ()
        tree = overlay.base.tree
        if overlay.changed or not all(isinstance(step, Enter) for step in steps):
            tree = tree.copy()
            for path, data in overlay.changed.items():
                file = None if data is None else File(len(data), partial(bytes, data))
                tree.put(overlay.base.full_path(path), file)
            replay(tree, steps, source.files)
        yield overlay, tree


def later_steps(source: PackageSource, point: PatchPoint, paths: Sequence[str]) -> LaterSteps:
    """Replays the steps after the new patches, and follows the files through them."""
    found = LaterSteps()
    if point.slot is None:
        return found
    for build, overlay, position in zip(
        source.spec.builds, point.overlays, point.slot.positions, strict=True
    ):
        steps = build.steps[position:]
        if all(isinstance(step, Enter) for step in steps):
            continue
        tree = overlay.base.tree.copy()
        marks = {path: File(0, bytes) for path in (*overlay.changed, *paths) if overlay.exists(path)}
        for path in (*overlay.changed, *paths):
            tree.put(overlay.base.full_path(path), marks.get(path))
        replay(tree, steps, source.files)
        for path in filter(marks.__contains__, paths):
            fate = _fate(tree, overlay.base.full_path(path), path, marks[path])
            found = LaterSteps(found.lost or fate.lost, found.doubt or fate.doubt, found.edits + fate.edits)
    return found


def may_match(edit: str, lines: bytes) -> bool:
    """Whether a command that edits in place names one of the lines' words, or lines by their number."""
    command = _EDIT_IN_PLACE.sub(" ", edit.partition("`")[2].rpartition("`")[0])
    script = " ".join(word for word in command.split() if not re.fullmatch(r"[\w*./%{}-]+\.\w+|-\w+", word))
    named = {word.encode() for word in re.findall(r"\w{2,}", script)}
    by_number = re.search(r"""(?:^|[\s'";])(?!1s)\d+(?:,\S+?)?[acdis](?![a-z]{2})""", script)
    return bool(by_number) or not named.isdisjoint(re.findall(rb"\w+", lines))


def _fate(tree: Tree, full_path: str, path: str, mark: File) -> LaterSteps:
    in_place = tree.file(full_path)
    files = [in_place] if in_place else [node for _, node in tree.root.walk() if isinstance(node, File)]
    heirs = [file for file in files if mark in file.history()]
    if not heirs:
        return LaterSteps(lost=f"%prep {'overwrites' if in_place else 'deletes'} {path} after the last patch")
    reasons = [version.taint for heir in heirs for version in heir.history() if version.taint]
    if not in_place and not tree.opaque and (reason := tree.taint(full_path)):
        return LaterSteps(lost=f"{path} is moved after the last patch, and {reason}")
    if rewrite := next((reason for reason in reasons if not _EDIT_IN_PLACE.search(reason)), None):
        return LaterSteps(lost=f"{path} may be overwritten after the last patch: {rewrite}")
    doubt = f"{path}: {reasons[0]}" if reasons else tree.opaque
    return LaterSteps(doubt=doubt, edits=tuple(reasons))
