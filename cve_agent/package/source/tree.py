"""The build directory, held in memory. Links resolve inside it, so no path can reach the real disk."""

import glob
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from cve_agent.base.errors import Unsupported

MAX_FILE_BYTES = 64 << 20
_MAX_LINKS = 40
_MAX_DEPTH = 200


class PathError(Unsupported):
    """The shell command would fail, or would leave the build directory."""


@dataclass(slots=True, eq=False)
class File:
    """Never changed once it is in a tree, apart from being loaded, so that trees can share it."""

    size: int
    """Before any patch."""
    load: Callable[[], bytes]
    taint: str | None = None
    earlier: "File | None" = None
    """The file that this one was made from, by a patch or by an edit that tainted it."""
    patch: str | None = None
    """The downstream patch that made it."""
    diff: bytes = b""
    """What that patch says about this file."""

    def read(self) -> bytes:
        """Raises Unsupported if it is too large, or if a downstream patch does not apply to it."""
        if self.size > MAX_FILE_BYTES:
            raise Unsupported(
                f"a source file of {self.size >> 20} MiB is over the limit of {MAX_FILE_BYTES >> 20} MiB"
            )
        # Oldest first, so that a stack of hundreds of patches does not become as deep a recursion.
        for version in reversed(list(self.history())[1:]):
            if version.patch:
                version.load()
        return self.load()

    def may_hold(self, *words: bytes) -> bool:
        """False only if `read` would give none of the words. Each lies in one line. Applies no patch."""
        first = self
        for first in self.history():
            if first.diff and any(map(first.diff.__contains__, (*words, b"\nGIT binary patch"))):
                return True
        return not first.patch and (first.size > MAX_FILE_BYTES or any(map(first.load().__contains__, words)))

    def history(self) -> Iterator["File"]:
        version: File | None = self
        while version:
            yield version
            version = version.earlier

    def tainted(self, reason: str) -> "File":
        return File(self.size, self.load, reason, self)


@dataclass(frozen=True, slots=True)
class Symlink:
    target: str


@dataclass(slots=True, eq=False)
class Directory:
    entries: dict[str, "Node"] = field(default_factory=dict)
    doubts: tuple[tuple[str, str], ...] = ()
    """(pattern, reason): an entry with such a name may exist although `entries` lacks it."""

    def copy(self) -> "Directory":
        entries = {
            name: node.copy() if type(node) is Directory else node for name, node in self.entries.items()
        }
        return Directory(entries, self.doubts)

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Node"]]:
        """Everything below, parents first, following no link."""
        for name, node in self.entries.items():
            yield prefix + name, node
            if type(node) is Directory:
                yield from node.walk(f"{prefix}{name}/")


Node = File | Symlink | Directory


@dataclass
class Tree:
    root: Directory = field(default_factory=Directory)
    opaque: str | None = None
    """Why nothing in the tree can be trusted any longer."""

    def copy(self) -> "Tree":
        return Tree(self.root.copy(), self.opaque)

    def resolve(self, path: str, *, follow: bool = True) -> list[str]:
        """The components of the path with no link or `..` left. Its end need not exist."""
        if path.startswith("/"):
            raise PathError(f"{path} lies outside the build directory")
        pending = path.split("/")[::-1]
        names: list[str] = []
        nodes: list[Node | None] = [self.root]
        links = 0
        while pending:
            name = pending.pop()
            if name == "..":
                if not names:
                    raise PathError(f"{path} leads out of the build directory")
                del names[-1], nodes[-1]
            elif name not in ("", "."):
                node = nodes[-1].entries.get(name) if isinstance(nodes[-1], Directory) else None
                if isinstance(node, Symlink) and (pending or follow):
                    links += 1
                    if node.target.startswith("/") or links > _MAX_LINKS:
                        raise PathError(f"{path} follows a link that loops or leaves the build directory")
                    pending += node.target.split("/")[::-1]
                else:
                    names.append(name)
                    nodes.append(node)
        if len(names) > _MAX_DEPTH:
            raise PathError(f"a path is nested more than {_MAX_DEPTH} deep")
        return names

    def get(self, path: str, *, follow: bool = True) -> Node | None:
        """None also where the path leads out of the tree."""
        try:
            names = self.resolve(path, follow=follow)
        except PathError:
            return None
        node: Node | None = self.root
        for name in names:
            node = node.entries.get(name) if isinstance(node, Directory) else None
        return node

    def file(self, path: str) -> File | None:
        node = self.get(path)
        return node if isinstance(node, File) else None

    def make_directory(self, path: str) -> Directory:
        directory = self.root
        for name in self.resolve(path):
            node = directory.entries.get(name) or directory.entries.setdefault(name, Directory())
            if not isinstance(node, Directory):
                raise PathError(f"{path} is not a directory")
            directory = node
        return directory

    def put(self, path: str, node: Node | None) -> None:
        """Replace the entry itself, never what a link there points to. None removes it."""
        *parents, name = self.resolve(path, follow=False) or [""]
        if not name:
            raise PathError("the build directory itself cannot be replaced")
        if node is not None:
            self.make_directory("/".join(parents)).entries[name] = node
        elif isinstance(parent := self.get("/".join(parents)), Directory):
            parent.entries.pop(name, None)

    def expand(self, pattern: str) -> list[str]:
        """As the shell does: the matching paths, or the pattern itself if there are none."""
        paths = [""]
        for part in pattern.split("/"):
            if not glob.has_magic(part):
                paths = [posixpath.join(path, part) for path in paths]
                continue
            directories = ((path, self.get(path)) for path in paths)
            paths = [
                posixpath.join(path, name)
                for path, directory in directories
                if isinstance(directory, Directory)
                for name in sorted(directory.entries)
                if fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))
            ]
        found = [path for path in paths if self.get(path, follow=False)]
        return found or [re.sub(r"\[([*?\[])\]", r"\1", pattern)]

    def taint(self, path: str) -> str | None:
        """Why the file, the absence of one, or anything below the directory cannot be trusted."""
        if self.opaque:
            return self.opaque
        try:
            names = self.resolve(path)
        except PathError as error:
            return str(error)
        node: Node = self.root
        for name in names:
            if not isinstance(node, Directory):
                return node.taint if isinstance(node, File) else None
            if name not in node.entries:
                fitting = (
                    why
                    for pattern, why in node.doubts
                    if fnmatchcase(name, pattern) or fnmatchcase(names[-1], pattern)
                )
                return next(fitting, None)
            node = node.entries[name]
        below = [node, *(child for _, child in node.walk())] if isinstance(node, Directory) else [node]
        return next(filter(None, map(_own_taint, below)), None)


def _own_taint(node: Node) -> str | None:
    if isinstance(node, Directory):
        return node.doubts[0][1] if node.doubts else None
    return node.taint if isinstance(node, File) else None
