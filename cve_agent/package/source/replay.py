"""Carries out the steps of %prep on a tree in memory."""

import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.source.archive import Member
from cve_agent.package.source.files import PackageFiles
from cve_agent.package.source.patching import apply_patch
from cve_agent.package.source.taint import taint_paths
from cve_agent.package.source.tree import Directory, File, Node, PathError, Symlink, Tree
from cve_agent.package.spec import plan

_KINDS = {"f": File, "d": Directory, "l": Symlink, None: object}


class _Missing(PathError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} does not exist, or is not of the kind that the command needs")
        self.path = path


def describe(step: plan.Step) -> str:
    return f"line {step.line} of the spec (`{step.text.strip()[:120]}`)"


def replay(tree: Tree, steps: Iterable[plan.Step], files: PackageFiles) -> None:
    """Raises Unsupported at a step that the real build would fail at, or that leaves the tree."""
    for step in steps:
        try:
            _run(tree, step, files)
        except PathError as error:
            reason = tree.taint(error.path) if isinstance(error, _Missing) else tree.opaque
            if reason is None:
                raise Unsupported(f"{describe(step)} cannot be replayed: {error}") from None
            # What it lacks was made by a command that is not replayed, so its output is unknown too.
            if isinstance(step, plan.Copy | plan.Move) and not tree.opaque:
                taint_paths(tree, [step.destination], reason)
            elif not isinstance(step, plan.Remove | plan.Enter):
                tree.opaque = reason
        if isinstance(step, plan.Copy | plan.Unpack | plan.Move):
            _check_size(tree, files.settings.max_members)


def one_directory(tree: Tree, pattern: str) -> str:
    first, *others = tree.expand(pattern)
    if others or not isinstance(tree.get(first), Directory):
        raise _Missing(first)
    return "/".join(tree.resolve(first))


def _run(tree: Tree, step: plan.Step, files: PackageFiles) -> None:
    match step:
        case plan.Unpack():
            _unpack(tree, step, files.members(step.file))
        case plan.Enter():
            one_directory(tree, step.directory)
        case plan.ApplyPatch():
            apply_patch(tree, step, one_directory(tree, step.directory), files)
        case plan.Remove():
            _remove(tree, step)
        case plan.RemoveFound():
            _remove_found(tree, step)
        case plan.Copy() | plan.Move():
            _transfer(tree, step)
        case plan.CopyIn():
            _merge(
                tree, _destination(tree, step.destination, step.file), File(0, partial(files.read, step.file))
            )
        case plan.Link():
            tree.put(_destination(tree, step.destination, step.target), Symlink(step.target))
        case plan.MakeDirectory():
            tree.make_directory(tree.expand(step.directory)[0])
        case plan.Taint():
            taint_paths(tree, step.paths, f"{describe(step)} may change it", step.names)
        case _:
            tree.opaque = tree.opaque or f"{describe(step)} may change any file"


def _check_size(tree: Tree, limit: int) -> None:
    level, count = [tree.root], 0
    for _ in range(200):
        count += sum(len(directory.entries) for directory in level)
        if count > limit:
            break
        level = [
            node for directory in level for node in directory.entries.values() if type(node) is Directory
        ]
        if not level:
            return
    raise CollectionError(f"the prepared source has more than {limit} members, or is nested too deeply")


def _unpack(tree: Tree, step: plan.Unpack, members: list[Member]) -> None:
    base = one_directory(tree, step.directory)
    strip = step.strip + (step.strip_single_top and _has_single_top(members))
    parents: dict[str, Directory] = {}
    for member in members:
        path = _member_path(step, member.path, strip)
        parent_path, _, name = path.rpartition("/")
        if name in ("", "."):
            continue
        if parent_path not in parents:
            parents[parent_path] = tree.make_directory(posixpath.join(base, parent_path))
        entries = parents[parent_path].entries
        if member.kind == "directory" and isinstance(entries.get(name), Directory):
            continue
        if name in entries:
            parents.clear()  # It may have been a link that an earlier path went through.
        if member.kind == "file":
            entries[name] = File(member.size, member.read)
        else:
            entries[name] = _special(tree, step, member, base, strip)


def _special(tree: Tree, step: plan.Unpack, member: Member, base: str, strip: int) -> Node:
    if member.kind == "directory":
        return Directory()
    if member.kind == "symlink":
        return Symlink(member.target)
    linked = tree.get(posixpath.join(base, _member_path(step, member.target, strip)), follow=False)
    if linked is None or isinstance(linked, Directory):
        raise CollectionError(
            f"the archive {step.file} links {member.path!r} to a file that it does not hold"
        )
    return File(linked.size, linked.load) if isinstance(linked, File) else linked


def _member_path(step: plan.Unpack, path: str, strip: int) -> str:
    if ".." in path and ".." in path.split("/"):
        raise CollectionError(f"the archive {step.file} has a member outside its directory: {path[:200]!r}")
    path = path.strip("/")
    return "/".join([part for part in path.split("/") if part][strip:]) if strip else path


def _has_single_top(members: list[Member]) -> bool:
    tops = {member.path.strip("/").partition("/")[0] for member in members}
    return len(tops) == 1 and all(
        member.kind == "directory" or "/" in member.path.strip("/") for member in members
    )


def _remove(tree: Tree, step: plan.Remove) -> None:
    for path in [path for pattern in step.paths for path in tree.expand(pattern)]:
        node = tree.get(path, follow=False)
        if node is None and not step.missing_ok and not tree.taint(path):
            raise _Missing(path)
        if isinstance(node, Directory) and node.entries and not step.recursive:
            raise _Missing(path)
        tree.put(path, None)


def _remove_found(tree: Tree, step: plan.RemoveFound) -> None:
    for start in [path for pattern in step.paths for path in tree.expand(pattern)]:
        top = tree.get(start, follow=False)
        found = [(start, top), *(top.walk(f"{start}/") if isinstance(top, Directory) else ())]
        for path, node in reversed(found):
            name = posixpath.basename(path)
            named = not step.names or any(fnmatchcase(name, pattern) for pattern in step.names)
            if named and name != "." and isinstance(node, _KINDS[step.kind]):
                tree.put(path, None)


def _destination(tree: Tree, pattern: str, source: str) -> str:
    path = tree.expand(pattern)[-1]
    if isinstance(tree.get(path), Directory):
        return posixpath.join(path, posixpath.basename(source.rstrip("/")))
    if not isinstance(tree.get(posixpath.dirname(path.rstrip("/"))), Directory):
        tree.resolve(path)
        raise _Missing(path)
    return path


def _transfer(tree: Tree, step: plan.Copy | plan.Move) -> None:
    follow = isinstance(step, plan.Copy) and not step.recursive
    for path in [path for pattern in step.paths for path in tree.expand(pattern)]:
        node = tree.get(path, follow=follow)
        if node is None or (follow and isinstance(node, Directory)):
            raise _Missing(path)
        destination = _destination(tree, step.destination, path)
        if isinstance(step, plan.Copy):
            _merge(tree, destination, node.copy() if isinstance(node, Directory) else node)
        elif not "/".join([*tree.resolve(destination), ""]).startswith(
            "/".join([*tree.resolve(path, follow=False), ""])
        ):
            tree.put(path, None)
            tree.put(destination, node)
        else:
            raise PathError(f"{path} cannot be moved into itself")


def _merge(tree: Tree, path: str, node: Node) -> None:
    existing = tree.get(path)
    if isinstance(existing, Directory) and isinstance(node, Directory):
        existing.doubts += node.doubts
        for name, child in node.entries.items():
            _merge(tree, posixpath.join(path, name), child)
    elif isinstance(existing, File) and isinstance(node, File):
        tree.put("/".join(tree.resolve(path)), node)  # cp writes through a link.
    else:
        tree.put(path, node)
