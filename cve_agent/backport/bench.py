"""The point of %prep at which a new patch would be applied, on every architecture."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cve_agent.backport.layout import needed_files
from cve_agent.backport.site import Base, Site
from cve_agent.backport.upstream import UpstreamCommit
from cve_agent.errors import Unsupported
from cve_agent.source.package import PackageSource, source_root
from cve_agent.source.replay import one_directory, replay
from cve_agent.source.tree import File, Tree
from cve_agent.spec.edit import patch_slot
from cve_agent.spec.plan import Enter, Slot, Unpack

_EDIT_IN_PLACE = re.compile(
    r"\b(sed|perl)\s+(-\w+\s+)*(-\w*i|--in-place)|\b(dos2unix|chmod|touch)\b|%\{?(py3_shebang_fix|pom_)"
)


@dataclass(frozen=True)
class Bench:
    sites: tuple[Site, ...]
    """One for each of the spec's builds."""
    slot: Slot | None = None
    after: Unpack | None = None
    obstacle: str = ""
    """Why the spec takes no new patch. The sites are then the finished source, which can still be read."""


class Aftermath(NamedTuple):
    """What the rest of %prep does to the files of a fix."""

    lost: str | None = None
    """One is deleted or overwritten."""
    doubt: str | None = None
    """One is edited, or a command that is not replayed may touch it."""


class Benches:
    def __init__(self, source: PackageSource) -> None:
        self._source = source
        self._known: dict[Unpack | None, Bench] = {}

    def for_fix(self, commits: Sequence[UpstreamCommit]) -> Bench:
        """After the last patch; or, if the fix's files come from an archive unpacked later, after that."""
        bench = self._at(None)
        if bench.slot is None:
            return bench
        later = [
            step
            for step in self._source.spec.builds[0].steps[bench.slot.positions[0] :]
            if isinstance(step, Unpack)
        ]
        paths = list(needed_files(commits))
        if later and not _holds(bench.sites[0], paths) and _holds(self._finished("").sites[0], paths):
            return self._at(later[-1])
        return bench

    def _at(self, after: Unpack | None) -> Bench:
        if after not in self._known:
            spec = self._source.spec
            try:
                slot = patch_slot(spec, after=after)
            except Unsupported as error:
                self._known[after] = self._finished(str(error))
            else:
                trees = (self._source.tree(index, position) for index, position in enumerate(slot.positions))
                sites = tuple(Site(Base(tree, one_directory(tree, slot.directory))) for tree in trees)
                self._known[after] = Bench(sites, slot, after)
        return self._known[after]

    def _finished(self, obstacle: str) -> Bench:
        trees = ((self._source.tree(index), build) for index, build in enumerate(self._source.spec.builds))
        return Bench(
            tuple(Site(Base(tree, source_root(tree, build))) for tree, build in trees), obstacle=obstacle
        )


def _holds(site: Site, paths: list[str]) -> bool:
    return all(
        any(f"/{found}".endswith(f"/{path}") for found in site.named(posixpath.basename(path)))
        for path in paths
    )


def with_changes(bench: Bench, files: dict[str, bytes | None]) -> Bench:
    return replace(bench, sites=tuple(site.with_files(files) for site in bench.sites))


def taint_of(bench: Bench, paths: Sequence[str]) -> str | None:
    reasons = (f"{path}: {reason}" for site in bench.sites for path in paths if (reason := site.taint(path)))
    return next(reasons, None)


def aftermath(source: PackageSource, bench: Bench, paths: Sequence[str]) -> Aftermath:
    """Replays the steps after the new patches, and follows the files through them."""
    found = Aftermath()
    if bench.slot is None:
        return found
    for build, site, position in zip(source.spec.builds, bench.sites, bench.slot.positions, strict=True):
        steps = build.steps[position:]
        if all(isinstance(step, Enter) for step in steps):
            continue
        tree = site.base.tree.copy()
        marks = {path: File(0, bytes) for path in (*site.changed, *paths) if site.exists(path)}
        for path in (*site.changed, *paths):
            tree.put(site.base.full_path(path), marks.get(path))
        replay(tree, steps, source.files)
        for path in filter(marks.__contains__, paths):
            fate = _fate(tree, site.base.full_path(path), path, marks[path])
            found = Aftermath(found.lost or fate.lost, found.doubt or fate.doubt)
    return found


def _fate(tree: Tree, full_path: str, path: str, mark: File) -> Aftermath:
    in_place = tree.file(full_path)
    files = [in_place] if in_place else [node for _, node in tree.root.walk() if isinstance(node, File)]
    heirs = [file for file in files if mark in file.history()]
    if not heirs:
        return Aftermath(lost=f"%prep {'overwrites' if in_place else 'deletes'} {path} after the last patch")
    reasons = [version.taint for heir in heirs for version in heir.history() if version.taint]
    if not in_place and not tree.opaque and (reason := tree.taint(full_path)):
        return Aftermath(lost=f"{path} is moved after the last patch, and {reason}")
    if rewrite := next((reason for reason in reasons if not _EDIT_IN_PLACE.search(reason)), None):
        return Aftermath(lost=f"{path} may be overwritten after the last patch: {rewrite}")
    doubt = f"{path}: {reasons[0]}" if reasons else tree.opaque
    return Aftermath(doubt=doubt)
