"""Marks the paths that a command wrote to in a way that is not replayed."""

import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase

from cve_agent.package.source.tree import Directory, File, Tree


def taint_paths(tree: Tree, patterns: Iterable[str], reason: str, names: tuple[str, ...] = ()) -> None:
    """Taint all at or below the paths; with `names`, only the files whose base name fits one."""
    names = names or ("*",)
    for pattern in patterns:
        for path in tree.expand(pattern):
            node = tree.get(path)
            if isinstance(node, Directory):
                _taint_below(node, names, reason)
            elif isinstance(node, File):
                tree.put("/".join(tree.resolve(path)), node.tainted(reason))
        _doubt(tree, pattern, reason)


def _taint_below(directory: Directory, names: tuple[str, ...], reason: str) -> None:
    directory.doubts += tuple((name, reason) for name in names)
    for name, node in directory.entries.items():
        if isinstance(node, Directory):
            _taint_below(node, names, reason)
        elif isinstance(node, File) and any(fnmatchcase(name, pattern) for pattern in names):
            directory.entries[name] = node.tainted(reason)


def _doubt(tree: Tree, pattern: str, reason: str) -> None:
    """The command may also have created the path: note that in the deepest directories that exist."""
    while pattern:
        pattern, name = posixpath.split(pattern.rstrip("/"))
        parents = [node for node in map(tree.get, tree.expand(pattern)) if isinstance(node, Directory)]
        for parent in parents:
            if name not in parent.entries and name not in (".", ".."):
                parent.doubts += ((name, reason),)
        if parents:
            return
