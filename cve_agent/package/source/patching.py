"""Replays a downstream patch. A file's content is patched only when something reads it."""

import glob
import posixpath
from dataclasses import replace
from functools import cache

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import FileDiff, Patch, strip_path
from cve_agent.package.patches.exact import apply_unambiguous
from cve_agent.package.patches.programs import Rejected, is_plain_path, run_engine
from cve_agent.package.source.taint import taint_paths
from cve_agent.package.source.tree import File, Tree
from cve_agent.package.spec.plan import ApplyPatch


def apply_patch(tree: Tree, step: ApplyPatch, directory: str, patch: Patch) -> None:
    if patch.hides_diff and (step.engine == "patch" or not patch.files):
        taint_paths(
            tree, [glob.escape(directory)], f"{step.file} holds a diff in a form that is not replayed"
        )
    step = step if step.engine == "patch" or step.strip is not None else replace(step, strip=1)
    start = tree.copy() if any(diff.renamed or diff.copied for diff in patch.files) else tree
    for diff in patch.files:
        _apply_file(tree, start, step, directory, diff.reversed() if step.reverse else diff)


def _apply_file(tree: Tree, start: Tree, step: ApplyPatch, directory: str, diff: FileDiff) -> None:
    """`start` is the tree before the patch, from which git takes what it renames or copies."""
    source, target = _names(tree, step, directory, diff)
    if not (is_plain_path(source) and is_plain_path(target)):
        raise Unsupported(f"{step.file} names a file that is not below the directory where it is applied")
    source_path, target_path = posixpath.join(directory, source), posixpath.join(directory, target)
    base = (start if diff.renamed or diff.copied else tree).file(source_path)
    creates = diff.old_path is None or (len(diff.hunks) == 1 and not diff.hunks[0].old)
    if (base is None and not creates) or "120000" in (diff.old_mode, diff.new_mode):
        reason = tree.taint(source_path) or f"{step.file} changes {source}, which is missing or is a link"
        taint_paths(tree, [glob.escape(source_path), glob.escape(target_path)], reason)
        return
    if base and step.backup_suffix:
        tree.put(source_path + step.backup_suffix, base)
    empties = step.remove_empty and len(diff.hunks) == 1 and not diff.hunks[0].new
    if diff.renamed and tree.file(source_path) is base:
        tree.put(source_path, None)
    if diff.new_path is None or empties:
        tree.put(source_path, None)
        return
    load = cache(lambda: _patched(step, diff, base, source, target))
    size, taint = (base.size, base.taint) if base else (len(diff.raw), None)
    tree.put(target_path, File(size, load, taint, base, step.file, diff.raw))


def _names(tree: Tree, step: ApplyPatch, directory: str, diff: FileDiff) -> tuple[str, str]:
    """The file that is read and the file that is written."""
    stripped = (strip_path(path, step.strip) for path in (diff.old_path, diff.new_path) if path)
    names = [posixpath.normpath(name) for name in stripped if name] or [""]
    if diff.renamed or diff.copied:
        return names[0], names[-1]
    # Of `x.c.orig` and `x.c`, GNU patch takes the one that exists, and of two the shorter.
    existing = [name for name in names if tree.file(posixpath.join(directory, name))] or names[-1:]
    best = min(existing, key=lambda name: (name.count("/"), len(posixpath.basename(name)), len(name)))
    return best, best


def _patched(step: ApplyPatch, diff: FileDiff, base: File | None, source: str, target: str) -> bytes:
    before = base.load() if base else b""
    after = None if diff.obstacle else apply_unambiguous(before, diff.hunks)
    if after is not None:
        return after
    if base and base.taint:
        return before
    try:
        files = run_engine(
            "patch" if step.engine == "patch" else "git_apply",
            {source: before} if base else {},
            [diff.raw],
            strip=step.strip,
            fuzz=step.fuzz,
            reverse=step.reverse,
        )
    except Rejected as error:
        raise Unsupported(f"the package's patch {step.file} does not apply to {source}: {error}") from None
    return files.get(target, b"")
