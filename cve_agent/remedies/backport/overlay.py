"""The source as a new patch would meet it, with the changes made so far laid over it."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from cve_agent.package.patches.attributes import attribute_paths
from cve_agent.package.patches.diff import Hunk
from cve_agent.package.patches.programs import run_engine
from cve_agent.package.shipping.hunks import serves_only_tests
from cve_agent.package.shipping.roles import Role, Roles
from cve_agent.package.source.tree import Directory, File, Tree
from cve_agent.package.spec.plan import Engine
from cve_agent.package.spec.scripts import Scripts
from cve_agent.package.syntax.text import Text, has_word
from cve_agent.remedies.backport.target import Target

_MAX_SEARCHED_BYTES = 16 << 20


class Base:
    """One directory of a replayed tree, and what has been read from it."""

    def __init__(self, tree: Tree, directory: str, scripts: Scripts) -> None:
        self.tree = tree
        self.directory = directory
        self.scripts = scripts
        self.texts: dict[tuple[str, bytes], Text] = {}

    @cached_property
    def files(self) -> dict[str, File]:
        """No path through a link is among them: git refuses to patch one, and GNU patch a link itself."""
        top = self.tree.get(self.directory)
        nodes = top.walk() if isinstance(top, Directory) else ()
        return {path: node for path, node in nodes if type(node) is File}

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in self.files:
            names.setdefault(path.rpartition("/")[2], []).append(path)
        return names

    @cached_property
    def roles(self) -> Roles:
        return Roles(Overlay(self), self.scripts)

    def full_path(self, path: str) -> str:
        return posixpath.join(self.directory, path)


@dataclass(frozen=True)
class Overlay:
    base: Base
    changed: dict[str, bytes | None] = field(default_factory=dict)
    """None: deleted."""
    target: Target | None = None

    def exists(self, path: str) -> bool:
        return self.changed[path] is not None if path in self.changed else path in self.base.files

    def read(self, path: str) -> bytes | None:
        if path in self.changed:
            return self.changed[path]
        file = self.base.files.get(path)
        return file.read() if file else None

    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: data for path in paths if (data := self.read(path)) is not None}

    def patched_by(
        self, engine: Engine, patch: bytes, paths: Sequence[str], *, strip: int | None, reverse: bool = False
    ) -> dict[str, bytes]:
        """What the real program makes of these files, at zero fuzz. Raises Rejected."""
        files, attributes = self.contents(paths), self.contents(attribute_paths(paths))
        return run_engine(engine, files, [patch], strip=strip, reverse=reverse, attributes=attributes)

    def may_hold(self, path: str, *words: bytes) -> bool:
        return path in self.changed or self.base.files[path].may_hold(*words)

    def text(self, path: str) -> Text:
        return self._text(path, self.read(path) or b"")

    def original(self, path: str) -> Text | None:
        """The file before the package's patches; None if none has changed it."""
        versions = list(file.history()) if (file := self.base.files.get(path)) else []
        if not any(version.patch for version in versions):
            return None
        return self._text(path, b"" if versions[-1].patch else versions[-1].read())

    def is_patched(self, path: str, patches: Collection[str]) -> bool:
        file = self.base.files.get(path)
        return bool(file and any(version.patch in patches for version in file.history()))

    def role(self, path: str) -> Role:
        # Whatever its name, `go mod vendor` copies a package only because the program imports it.
        is_go = path.endswith(".go") and not path.endswith("_test.go")
        if is_go and self.target and posixpath.dirname(path) in self.target.packages:
            return "source"
        return self.base.roles.of(path)

    def is_for_tests(self, path: str, hunk: Hunk) -> bool:
        """Of a hunk to a build file."""
        return serves_only_tests(path, self.read(path) or b"", hunk, self.base.roles)

    def upstream_path(self, path: str) -> str:
        return self.target.upstream(path) if self.target else path

    def has_word(self, word: bytes, *, but: str = "") -> bool:
        """Whether any file has it, if only in a comment."""
        paths = (
            path
            for path, file in self.base.files.items()
            if path != but and file.size <= _MAX_SEARCHED_BYTES and file.may_hold(word)
        )
        return any(
            has_word(self.read(path) or b"", word) for path in chain(self.changed.keys() - {but}, paths)
        )

    def _text(self, path: str, data: bytes) -> Text:
        key = (path, data)
        if key not in self.base.texts:
            self.base.texts[key] = Text.of(*key)
        return self.base.texts[key]

    def paths(self) -> list[str]:
        return [path for path in self.base.files | self.changed if self.exists(path)]

    def named(self, name: str) -> list[str]:
        """The files with that base name."""
        made = (path for path in self.changed if path.rpartition("/")[2] == name)
        return [
            path for path in dict.fromkeys((*self.base.by_name.get(name, ()), *made)) if self.exists(path)
        ]

    def can_create(self, path: str) -> bool:
        """Whether only real directories lead to it, and nothing else has its name."""
        tree, parts = self.base.tree, path.split("/")
        ways = (self.base.full_path("/".join(parts[:count])) for count in range(1, len(parts)))
        clear = all(isinstance(tree.get(way, follow=False), Directory | None) for way in ways)
        return clear and isinstance(tree.get(self.base.full_path(path), follow=False), File | None)

    def taint(self, path: str) -> str | None:
        return self.base.tree.taint(self.base.full_path(path))

    def with_files(self, files: dict[str, bytes | None]) -> "Overlay":
        return replace(self, changed=self.changed | files)
