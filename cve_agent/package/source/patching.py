"""Replays a downstream patch. A file's content is patched only when something reads it."""

import glob
import posixpath
import re
from dataclasses import dataclass, replace
from functools import cache

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.attributes import attribute_paths, may_convert
from cve_agent.package.patches.diff import FileDiff, strip_path
from cve_agent.package.patches.exact import apply_unambiguous
from cve_agent.package.patches.programs import Rejected, is_plain_path, run_engine
from cve_agent.package.source.files import PackageFiles
from cve_agent.package.source.taint import taint_paths
from cve_agent.package.source.tree import File, Tree
from cve_agent.package.spec.plan import ApplyPatch

_AUTOMATIC = re.compile(r"%\{?auto(?:setup|patch)")


def apply_patch(tree: Tree, step: ApplyPatch, directory: str, files: PackageFiles) -> None:
    patch = files.patch(step.file, as_mail=step.engine == "git_am")
    if patch.hides_diff and (step.engine == "patch" or not patch.files):
        taint_paths(
            tree, [glob.escape(directory)], f"{step.file} holds a diff in a form that is not replayed"
        )
    step = step if step.engine == "patch" or step.strip is not None else replace(step, strip=1)
    start = tree.copy() if any(diff.renamed or diff.copied for diff in patch.files) else tree
    for diff in patch.files:
        directed = diff.reversed() if step.reverse else diff
        _apply_file(tree, start, step, directory, directed, files.failed_patches)


def _apply_file(
    tree: Tree, start: Tree, step: ApplyPatch, directory: str, diff: FileDiff, failures: set[str]
) -> None:
    """`start` is the tree before the patch, from which git takes what it renames or copies."""
    source, target = patched_names(tree, step, directory, diff)
    if not (is_plain_path(source) and is_plain_path(target)):
        raise Unsupported(f"{step.file} names a file that is not below the directory where it is applied")
    source_path, target_path = posixpath.join(directory, source), posixpath.join(directory, target)
    base = (start if diff.renamed or diff.copied else tree).file(source_path)
    creates = diff.old_path is None or (len(diff.hunks) == 1 and not diff.hunks[0].old)
    if (base is None and not creates) or "120000" in (diff.old_mode, diff.new_mode):
        link = "120000" in (diff.old_mode, diff.new_mode)
        own = (
            f"{step.file} changes the link {source}"
            if link
            else f"{_does_not_apply(step, source)}: it is missing"
        )
        reason = tree.taint(source_path) or own
        taint_paths(tree, [glob.escape(source_path), glob.escape(target_path)], reason)
        return
    if base and step.backup_suffix:
        tree.put(source_path + step.backup_suffix, base)
    empties = step.remove_empty and len(diff.hunks) == 1 and not diff.hunks[0].new
    empties = empties and diff.hunks[0].old_start == 0
    if diff.renamed and tree.file(source_path) is base:
        tree.put(source_path, None)
    if diff.new_path is None or empties:
        tree.put(source_path, None)
        return
    attributes, doubt = (
        ({}, None) if step.engine == "patch" else _attributes(tree, directory, [source, target])
    )
    load = cache(_FilePatch(step, diff, base, source, target, attributes, failures).result)
    size, taint = (base.size, base.taint) if base else (len(diff.raw), None)
    tree.put(target_path, File(size, load, taint or doubt, base, step.file, diff.raw))


def patched_names(tree: Tree, step: ApplyPatch, directory: str, diff: FileDiff) -> tuple[str, str]:
    """The file that is read and the file that is written."""
    stripped = (strip_path(path, step.strip) for path in (diff.old_path, diff.new_path) if path)
    names = [posixpath.normpath(name) for name in stripped if name] or [""]
    if diff.renamed or diff.copied:
        return names[0], names[-1]
    # Of `x.c.orig` and `x.c`, GNU patch takes the one that exists, and of two the shorter.
    existing = [name for name in names if tree.file(posixpath.join(directory, name))] or names[-1:]
    best = min(existing, key=lambda name: (name.count("/"), len(posixpath.basename(name)), len(name)))
    return best, best


def _attributes(tree: Tree, directory: str, paths: list[str]) -> tuple[dict[str, File], str | None]:
    """The attribute files for the paths, and why the build may have others."""
    places = {path: posixpath.join(directory, path) for path in attribute_paths(paths)}
    files = {path: file for path, place in places.items() if (file := tree.file(place))}
    return files, next(filter(None, map(tree.taint, places.values())), None)


@dataclass(frozen=True)
class _FilePatch:
    step: ApplyPatch
    diff: FileDiff
    base: File | None
    source: str
    target: str
    attributes: dict[str, File]
    failures: set[str]

    def result(self) -> bytes:
        before = self.base.load() if self.base else b""
        attributes = {path: file.read() for path, file in self.attributes.items()}
        converts = may_convert(attributes, (before, self.diff.raw))
        # Git heeds attributes only in a repository, and a spec's own `git apply` may have none.
        if converts and self.step.engine == "git_apply" and not _AUTOMATIC.search(self.step.text):
            raise Unsupported(f"what {self.step.file} makes of {self.source} depends on .gitattributes")
        overwrites = before and self.diff.old_path is None
        plain = not (self.diff.obstacle or converts or overwrites)
        if plain and (after := apply_unambiguous(before, self.diff.hunks)) is not None:
            return after
        if self.base and self.base.taint:
            return before  # The patch may suit the real file, and the taint already rules out a proof.
        try:
            files = run_engine(
                "patch" if self.step.engine == "patch" else "git_apply",
                {self.source: before} if self.base else {},
                [self.diff.raw],
                strip=self.step.strip,
                fuzz=self.step.fuzz,
                reverse=self.step.reverse,
                attributes=attributes,
            )
        except Rejected as error:
            failure = f"{_does_not_apply(self.step, self.source)}: {error}"
            self.failures.add(failure)
            raise Unsupported(failure) from None
        return files.get(self.target, b"")


def _does_not_apply(step: ApplyPatch, path: str) -> str:
    return f"the package's patch {step.file} does not apply to {path}"
