"""Makes a git work tree of the prepared source, with what fits applied and the rest in .rej files."""

import os
import posixpath
import shutil
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from cve_agent.base.errors import AgentError, InputError, Unsupported, describe
from cve_agent.package.patches.programs import is_plain_path
from cve_agent.package.patches.render import render_hunk
from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.tree import MAX_FILE_BYTES, Directory, PathError, Symlink
from cve_agent.package.syntax.languages import language_of
from cve_agent.package.syntax.text import fragment
from cve_agent.remedies.backport.check import assess_on
from cve_agent.remedies.backport.manual.note import note
from cve_agent.remedies.backport.manual.partial import Partial, Reject, apply_what_fits
from cve_agent.remedies.backport.manual.record import (
    FOLDER,
    NOTE,
    HandOff,
    Packaged,
    Rejected,
    SavedFix,
    Subject,
    WorkTree,
    code_words,
)
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.overlay import Base, Overlay
from cve_agent.remedies.backport.patch_point import PatchPoint, PatchPoints, taint_of, with_changes, within
from cve_agent.remedies.backport.requested import requested_commits
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of
from cve_agent.remedies.backport.vendored.unpacking import within_reach
from cve_agent.result import InvestigationResult

# The source's own attributes, or the person's settings, would have git convert what it stores.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"
_EXCLUDED = f"/{NOTE}\n*~\n*.orig\n.*.sw?\n\\#*#\n.DS_Store\n.idea/\n.vscode/\n"
_AGENT = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "hummingbird-cve-agent"), ("EMAIL", "agent@localhost"))
}


def require_unused(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not empty; give --hand-off a new folder")


def hand_off(
    source: PackageSource, request: Request, result: InvestigationResult, directory: Path, command: str
) -> None:
    """`command` is the one that hands the work back. Raises Unsupported where no edit could be taken back."""
    commits = requested_commits(request)
    point = PatchPoints(within_reach(source, request.fixes)).for_fix(commits)
    if point.slot is None:
        raise Unsupported(f"the spec takes no new patch: {point.obstacle}")
    partial = _what_fits(point, commits, adapt=request.adapt)
    settings = source.spec.settings
    subject = Subject(
        package=Packaged.of(source),
        profile=settings.profile if "profile" in settings.model_fields_set else None,
        ticket=request.ticket,
        cves=request.cves,
        title=request.title,
        fixes=tuple(
            SavedFix(patch=f.patch, origin=f.origin, commit=f.commit, components=f.components)
            for f in request.fixes
        ),
        leave_out=request.leave_out,
    )
    make_work_tree(directory, partial, subject, lambda rejects: note(result, partial, rejects, command))


def make_work_tree(
    directory: Path, partial: Partial, subject: Subject, write_note: Callable[[dict[str, str]], str]
) -> None:
    """`write_note` gets the name of each path's .rej file."""
    directory = directory.resolve()
    unfinished = WorkTree(directory.with_name(f".{directory.name[:100]}.{uuid.uuid4().hex[:8]}"))
    try:
        unfinished.path.mkdir(parents=True)
        packaged, handed_off = _commits(unfinished, partial)
        rejects = _write_rejects(unfinished.path, partial.rejects)
        for number, fix in enumerate(subject.fixes, 1):
            _put(unfinished.path, f"{FOLDER}/upstream-{number}.patch", fix.patch)
        _put(unfinished.path, NOTE, write_note(rejects).encode(errors="replace"))
        unfinished.keep(
            HandOff(
                **dict(subject),
                packaged=packaged,
                handed_off=handed_off,
                applied=tuple(partial.applied),
                rejected=tuple(_recorded(each) for each in partial.rejects if each.file.role == "source"),
                differences=tuple(partial.differences),
            )
        )
        _move(unfinished.path, directory)
    except OSError as error:
        raise AgentError(f"no work tree was made: {describe(error)}") from None
    finally:
        shutil.rmtree(unfinished.path, ignore_errors=True)


def _recorded(reject: Reject) -> Rejected:
    changed = [line for hunk in reject.hunks for line in hunk.lines]
    added, removed = ([line[1:] for line in changed if line.startswith(sign)] for sign in (b"+", b"-"))
    language = language_of(reject.path)
    found = code_words(fragment(added, language).code) or code_words(fragment(removed, language).code)
    line = f":{reject.hunk.new_start + 1}" if reject.hunk else ""
    return Rejected(place=path_of(reject.file.diff) + line, words=tuple(sorted(found)))


def _what_fits(point: PatchPoint, commits: Sequence[UpstreamCommit], *, adapt: bool) -> Partial:
    """In the package's own code, or in each vendored copy."""
    whole = Partial(point.overlays[0], [], [], [])
    for target in point.targets(commits).found or (None,):
        found = assess_on(within(with_changes(point, whole.overlay.changed), target), commits, adapt=adapt)
        if taint := taint_of(point, found.paths):
            raise Unsupported(f"the prepared source is not known exactly: {taint}")
        part = apply_what_fits(found)
        whole = Partial(
            part.overlay,
            whole.rejects + part.rejects,
            whole.differences + part.differences,
            whole.applied + part.applied,
        )
    return whole


def _commits(tree: WorkTree, partial: Partial) -> tuple[str, str]:
    tree.git("init", "-q", "--template=", "--initial-branch=backport", "--object-format=sha1")
    _put(tree.path, ".git/info/attributes", _ATTRIBUTES.encode())
    _put(tree.path, ".git/info/exclude", _EXCLUDED.encode())
    _write_source(tree.path, partial.overlay.base)
    packaged = _commit(tree, "The source with the package's patches", "packaged")
    for path, data in partial.overlay.changed.items():
        if data is None:
            (tree.path / path).unlink(missing_ok=True)
        else:
            _put(tree.path, path, data)
    return packaged, _commit(tree, "What fits of the fix", "handed-off")


def _commit(tree: WorkTree, subject: str, tag: str) -> str:
    tree.git("add", "--all", "--force")
    tree.git("commit", "-q", "--allow-empty", "-m", subject, env=_AGENT)
    tree.git("tag", tag)
    return tree.git("rev-parse", "HEAD").decode().strip()


def _write_source(top: Path, base: Base) -> None:
    # With one time for all files, make regenerates none of them.
    source, written = Overlay(base), int(time.time()) - 1
    for path, file in base.files.items():
        if is_plain_path(path) and file.size <= MAX_FILE_BYTES:
            _put(top, path, source.read(path) or b"")
            os.utime(top / path, (written, written))
    root = base.tree.get(base.directory)
    assert isinstance(root, Directory)
    inside = base.tree.resolve(base.directory)
    # Links come last and stay inside, so that nothing is written through one.
    for path, node in root.walk():
        if isinstance(node, Symlink) and is_plain_path(path):
            with suppress(PathError):
                target = base.tree.resolve(base.full_path(path))
                if target[: len(inside)] == inside and is_plain_path(rest := "/".join(target[len(inside) :])):
                    (top / path).parent.mkdir(parents=True, exist_ok=True)
                    (top / path).symlink_to(posixpath.relpath(f"/{rest}", f"/{posixpath.dirname(path)}"))


def _put(top: Path, path: str, data: bytes) -> None:
    """The tree keeps no modes. A script can be run, so that the person can configure and build."""
    file = top / path
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file, "wb", opener=lambda name, flags: _opened(name, flags, data)) as stream:
        stream.write(data)


def _opened(name: str, flags: int, data: bytes) -> int:
    return os.open(name, flags | os.O_NOFOLLOW, 0o777 if data.startswith(b"#!") else 0o666)


def _write_rejects(top: Path, rejects: Sequence[Reject]) -> dict[str, str]:
    """The name of the .rej file for each path."""
    texts: dict[str, bytes] = {}
    for reject in rejects:
        name = os.fsencode(reject.path)
        texts.setdefault(reject.path, b"--- a/%s\n+++ b/%s\n" % (name, name))
        texts[reject.path] += b"".join(map(render_hunk, reject.hunks)) or reject.file.diff.raw
    names = {}
    for path, text in texts.items():
        folder = (top / path).parent
        file = f"{path}.rej" if folder.is_dir() and folder.resolve() == folder else f"{Path(path).name}.rej"
        while os.path.lexists(top / file):
            file += ".rej"
        _put(top, file, text)
        names[path] = file
    return names


def _move(made: Path, directory: Path) -> None:
    """An empty folder is kept, since it may be a mount point or the shell's working directory."""
    require_unused(directory)
    if not directory.exists():
        made.rename(directory)
        return
    for entry in sorted(made.iterdir(), key=lambda each: each.name == ".git"):
        shutil.move(entry, directory / entry.name)
