"""A package's prepared source. Nothing is evaluated, downloaded or unpacked until it is asked for."""

import posixpath
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from cve_agent.base.errors import Unsupported
from cve_agent.base.nvr import Nvr
from cve_agent.package.source.files import PackageFiles
from cve_agent.package.source.replay import one_directory, replay
from cve_agent.package.source.settings import SourceSettings
from cve_agent.package.source.tree import File, PathError, Tree
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.locate import find_spec, read_spec
from cve_agent.package.spec.plan import Build, Spec, Unpack
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.result import CollectionRecord, record
from cve_agent.services.packaging.checkout import PackageCheckout


@dataclass(frozen=True)
class SourceFile:
    path: str
    data: bytes
    taint: str | None
    """Why the real build may hold something else here. A tainted read proves nothing."""


@dataclass(frozen=True)
class Scan:
    files: list[SourceFile]
    skipped: list[str]
    """Selected, but too large or not readable."""
    truncated: bool
    """A cap was reached before every selected file was read."""


class SpecEdit(NamedTuple):
    original: bytes
    note: str


class PackageSource:
    """Paths are relative to the directory where %build starts. Not for use by two threads at once."""

    def __init__(
        self,
        checkout: PackageCheckout,
        build: BuildSettings | None = None,
        limits: SourceSettings | None = None,
    ) -> None:
        self.checkout = checkout
        self._build = build or BuildSettings()
        self._resources = ExitStack()
        self.files = PackageFiles(
            checkout.named(lambda: self.spec.builds[0].name), limits or SourceSettings(), self._resources
        )
        self._trees: dict[tuple[int, int], Tree] = {}
        self.edit: SpecEdit | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @cached_property
    def spec_name(self) -> str:
        return find_spec(self.checkout.directory, self.checkout.name).name

    @cached_property
    def spec(self) -> Spec:
        directory = self.checkout.directory
        return evaluate(read_spec(directory / self.spec_name), directory, self._build)

    def under(self, spec: Spec, note: str) -> "PackageSource":
        """The same files under an edited spec, which `note` describes. It closes with this one."""
        other = self.becoming(spec, self.files)
        other.edit = SpecEdit(self.spec.content, note)
        return other

    def becoming(self, spec: Spec, files: PackageFiles) -> "PackageSource":
        """The package as a change would leave it. It closes with this one."""
        other = PackageSource(self.checkout, self._build)
        other.spec, other.files = spec, files
        return other

    def prepares_as(self, other: "PackageSource") -> bool:
        """Whether every file starts alike, and goes through the same patches and edits."""
        ours, theirs = (
            [
                {
                    path: [(each.size, each.patch, each.taint is None) for each in node.history()]
                    for path, node in source.tree(index).root.walk()
                    if isinstance(node, File)
                }
                for index in range(len(source.spec.builds))
            ]
            for source in (self, other)
        )
        return ours == theirs and not (self.tree().opaque or other.tree().opaque)

    @property
    def nvr(self) -> Nvr:
        build = self.spec.builds[0]
        if build.release is None:
            raise Unsupported("the spec's Release cannot be known without running its code")
        return Nvr(build.name, build.version, build.release)

    @property
    def archives(self) -> list[str]:
        steps = (step for build in self.spec.builds for step in build.steps)
        return list(dict.fromkeys(step.file for step in steps if isinstance(step, Unpack)))

    @property
    def name(self) -> str:
        """A directory that is its own repository may be called anything."""
        with suppress(Unsupported):
            if not self.checkout.repo_path:
                return self.spec.builds[0].name
        return self.checkout.name

    def record(self) -> CollectionRecord:
        try:
            return record("read-package", "success", **self.provenance())
        except Unsupported as error:
            return record("read-package", "limitation", str(error))

    def provenance(self) -> dict[str, str]:
        build = self.spec.builds[0]
        facts = {"version": build.version, "release": build.release, "revision": self.checkout.revision}
        facts |= {f"archive:{name}": str(self.files.pins.get(name, "no checksum")) for name in self.archives}
        return {key: value for key, value in facts.items() if value}

    def tree(self, build: int = 0, steps: int | None = None) -> Tree:
        """The build directory after that many steps of one of `spec.builds`. Copy it before changing it."""
        plan = self.spec.builds[build].steps
        steps = len(plan) if steps is None else steps
        if (build, steps) not in self._trees:
            done = max((count for index, count in self._trees if index == build and count < steps), default=0)
            tree = self._trees[build, done].copy() if done else Tree()
            replay(tree, plan[done:steps], self.files)
            self._trees[build, steps] = tree
        return self._trees[build, steps]

    def paths(self) -> list[str]:
        return list(self._listing)

    def file(self, path: str) -> File | None:
        return self.tree().file(posixpath.join(self._roots[0], path))

    def read(self, path: str, max_bytes: int = 8 << 20) -> SourceFile | None:
        file = self.file(path)
        if file is None:
            return None
        if file.size > max_bytes or len(data := file.read()) > max_bytes:
            raise Unsupported(f"{path} is larger than {max_bytes} bytes")
        return SourceFile(path, data, self.taint(path))

    def unpatched(self, path: str) -> bytes | None:
        """The file before the package's patches; None if none has changed it, or if one made it."""
        file = self.file(path)
        versions = list(file.history()) if file else []
        is_changed = any(version.patch for version in versions) and not versions[-1].patch
        return versions[-1].read() if is_changed else None

    def taint(self, path: str) -> str | None:
        """Why this file, its absence, or something below this directory cannot be trusted."""
        places = [(self.tree(index), posixpath.join(root, path)) for index, root in enumerate(self._roots)]
        if reason := next(filter(None, (tree.taint(full) for tree, full in places)), None):
            return reason
        versions = {_recipe(tree.file(full)) for tree, full in places}
        if len(versions) > 1 or (len(places) > 1 and not path):
            return "the spec prepares it differently for different architectures"
        return None

    def scan(
        self,
        select: Callable[[str], bool] | None = None,
        *,
        max_bytes: int,
        max_members: int,
        max_file_bytes: int,
    ) -> Scan:
        files: list[SourceFile] = []
        skipped: list[str] = []
        for count, path in enumerate(filter(select, self._listing)):
            if count >= max_members:
                return Scan(files, skipped, truncated=True)
            try:
                file = self.read(path, max_file_bytes)
            except Unsupported:
                file = None
            if file is None:
                skipped.append(path)
                continue
            max_bytes -= len(file.data)
            if max_bytes < 0:
                return Scan(files, skipped, truncated=True)
            files.append(file)
        return Scan(files, skipped, truncated=False)

    @cached_property
    def _roots(self) -> list[str]:
        return [source_root(self.tree(index), build) for index, build in enumerate(self.spec.builds)]

    @cached_property
    def _listing(self) -> list[str]:
        root = self._roots[0]
        inside = f"{root}/" if root else ""
        return sorted(
            path.removeprefix(inside)
            if path.startswith(inside)
            else posixpath.relpath(f"/{path}", f"/{root}")
            for path, node in self.tree().root.walk()
            if isinstance(node, File)
        )


def source_root(tree: Tree, build: Build) -> str:
    try:
        return one_directory(tree, build.source_directory)
    except PathError as error:
        raise Unsupported(tree.opaque or f"the directory where %build starts is unknown: {error}") from None


def _recipe(file: File | None) -> tuple[object, ...]:
    """Equal for two files that come from the same archive member through the same patches."""
    return tuple(version.patch or version.load for version in file.history()) if file else ()
