"""Reads what a person made of a work tree. The engine then checks it like any other fix."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cve_agent.base.errors import InputError
from cve_agent.base.process import run_git
from cve_agent.base.scratch import scratch_dir
from cve_agent.package.patches.programs import is_plain_path
from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.tree import MAX_FILE_BYTES
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.check import assess_on
from cve_agent.remedies.backport.explain import listed
from cve_agent.remedies.backport.manual.record import NOTE, HandOff, Packaged, WorkTree, code_words
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.patch_point import PatchPoints
from cve_agent.remedies.backport.requested import identity_of, requested_commits
from cve_agent.services.forges.fix import MAX_PATCH_BYTES, Adaptation

_MAX_FILES = 500
_CONFLICT = re.compile(rb"^(?:<{7}|\|{7}|>{7})(?: .*)?\r?$", re.MULTILINE)
_MIDDLE = re.compile(rb"^={7}\r?$", re.MULTILINE)
_REGULAR = ("000000", "100644", "100755")


class _File(NamedTuple):
    """None where it does not exist."""

    packaged: bytes | None
    handed_off: bytes | None
    now: bytes | None


def require_same_package(tree: WorkTree, record: HandOff, source: PackageSource, request: Request) -> None:
    """A package that has changed by taking this very work passes, so that a hand-back can be repeated."""
    was, now = record.package, Packaged.of(source)
    if was.name != now.name:
        raise InputError(f"{tree.path} was handed off for {was.name}, and this package is {now.name}")
    if was.version != now.version:
        change = f"for {was.name} {was.version}, and the package is now at {now.version}"
    elif was.digest != now.digest and not _is_in(source, request):
        change = f"for another revision of {was.name}: its sources, patches or %prep differ"
    else:
        return
    raise InputError(
        f"{tree.path} was handed off {change}. Hand off again to a new folder, and carry your edits over"
        f" with `git -C {tree.path} diff handed-off | git -C NEW apply --reject`"
    )


def _is_in(source: PackageSource, request: Request) -> bool:
    commits = requested_commits(request)
    return assess_on(PatchPoints(source).for_fix(commits), commits, adapt=False).state == "present"


def read_adaptation(tree: WorkTree, record: HandOff, person: str | None) -> Adaptation:
    """Raises InputError if the work is not finished, or cannot be a patch."""
    _require_tidy(tree, record)
    files = _changed_files(tree, record)
    for path, file in files.items():
        _require_text(path, file)
    known = {*record.applied, *(each.place.partition(":")[0] for each in record.rejected)}
    edited = [path for path, file in files.items() if _code(path, file.now) != _code(path, file.handed_off)]
    # Of a carried patch, the new release may need only what fits.
    if not (record.patch and record.applied) and not any(
        path in known or suggested_role(path) == "source" for path in edited
    ):
        instead = f"give --drop {record.patch}" if record.patch else "backport with --leave-out"
        raise InputError(
            f"no code in {tree.path} was changed since the hand-off; if what does not fit is not needed,"
            f" {instead} instead"
        )
    patched = [path for path, file in files.items() if _code(path, file.now) != _code(path, file.packaged)]
    if not patched:
        raise InputError(f"{tree.path} has the packaged code again, so there is no patch")
    unmet = _unmet(record, files, patched)
    model = "the old patch's" if record.patch else "upstream's"
    gap = f"nothing in it resembles {model} change to {listed(unmet)}" if unmet else None
    by = f" ({person})" if person else ""
    differences = [f"a person{by} adapted it by hand, in {listed(edited or patched)}", *filter(None, [gap])]
    # How a hunk was placed no longer says anything about a file that was edited since.
    differences += (line for line in record.differences if line.partition(": hunk ")[0] not in edited)
    return Adaptation(
        diff=_diff(files),
        of=record.patch or identity_of(record.request.fixes),
        version=record.package.version,
        by=person or "a person",
        differences=tuple(differences),
        gap=gap,
    )


def _unmet(record: HandOff, files: Mapping[str, _File], patched: Sequence[str]) -> list[str]:
    """What fitted and was taken back, and what did not and has most of its words in none of the edits."""
    touched: set[str] = set()
    for path, file in files.items():
        before, after = (Counter(_code(path, data) or ()) for data in (file.handed_off, file.now))
        touched |= code_words([*(before - after), *(after - before)])
    ignored = [
        each for each in record.rejected if 2 * len(touched.intersection(each.words)) < (len(each.words) or 1)
    ]
    return [*(path for path in record.applied if path not in patched), *(each.place for each in ignored)]


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _require_tidy(tree: WorkTree, record: HandOff) -> None:
    shipped = set(_names(tree.git("ls-tree", "-rz", "--name-only", record.packaged)))
    rejects = _names(tree.git("ls-files", "-z", "--cached", "--others", "*.rej"))
    if left := sorted({path for path in rejects if path not in shipped and (tree.path / path).exists()}):
        raise InputError(
            f"{tree.path} still has {listed(left)}; make those changes, then delete each .rej file"
        )
    if unmerged := _names(tree.git("diff", "-z", "--name-only", "--diff-filter=U")):
        raise InputError(f"git has an unresolved conflict in {listed(unmerged)}")
    untracked = _names(tree.git("ls-files", "-z", "--others", "--exclude-standard"))
    if unknown := [path for path in untracked if path not in shipped]:
        raise InputError(
            f"git does not know {listed(unknown)}; `git add` what belongs to the fix, and remove the rest,"
            " as `git clean -fd` does"
        )


def _changed_files(tree: WorkTree, record: HandOff) -> dict[str, _File]:
    """Whatever differs from either commit, whether or not it was staged or committed."""
    paths: set[str] = set()
    for commit in (record.packaged, record.handed_off):
        fields = _names(tree.git("diff", "--raw", "-z", "--no-renames", commit, "--"))
        for status, path in zip(fields[::2], fields[1::2], strict=True):
            if not all(mode in _REGULAR for mode in status[1:].split()[:2]) or not is_plain_path(path):
                raise InputError(f"{path} is a link or a repository, which a patch cannot change")
            paths.add(path)
    paths.discard(NOTE)
    if len(paths) > _MAX_FILES:
        raise InputError(f"{len(paths)} files differ, and the limit is {_MAX_FILES}; was a build run there?")
    files = {}
    for path in sorted(paths):
        packaged, handed_off = (_blob(tree, commit, path) for commit in (record.packaged, record.handed_off))
        now = _read(tree.path / path)
        files[path] = _File(packaged, handed_off, now and _saved_like(handed_off, now))
    return files


def _blob(tree: WorkTree, commit: str, path: str) -> bytes | None:
    done = run_git("cat-file", "blob", f"{commit}:{path}", cwd=tree.path)
    return None if done.returncode else done.stdout


def _read(path: Path) -> bytes | None:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return path.read_bytes() if path.is_file() else None


def _saved_like(old: bytes | None, new: bytes) -> bytes:
    """Takes back what an editor does to a whole file, so that the patch changes only the person's lines."""
    if not old:
        return new
    mark = codecs.BOM_UTF8
    new = mark * old.startswith(mark) + new.removeprefix(mark)
    if b"\r\n" not in old:
        new = new.replace(b"\r\n", b"\n")
    elif old.count(b"\r\n") == old.count(b"\n"):
        new = new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    ending = b"\r\n" if old.endswith(b"\r\n") else b"\n"
    return new + ending if old.endswith(b"\n") and not new.endswith(b"\n") else new


def _require_text(path: str, file: _File) -> None:
    if file.now == file.packaged:
        return
    old, new = file.packaged or b"", file.now or b""
    if b"\0" in old or b"\0" in new:
        raise InputError(f"{path} is binary, or was saved as UTF-16, and a patch cannot change it")
    # A row of equals signs also underlines a heading, in prose.
    patterns = (_CONFLICT, _MIDDLE) if Text.of(path, new).language else (_CONFLICT,)
    for pattern in patterns:
        if len(markers := list(pattern.finditer(new))) > len(pattern.findall(old)):
            line = new.count(b"\n", 0, markers[0].start()) + 1
            raise InputError(f"{path} still has a conflict marker, at line {line}")


def _code(path: str, data: bytes | None) -> Sequence[bytes] | None:
    return None if data is None else Text.of(path, data).code


def _diff(files: Mapping[str, _File]) -> bytes:
    """Its blob ids let the engine take the packaged files for the ones that it was made from."""
    with scratch_dir() as folder:
        for side in "ab":
            (folder / side).mkdir()
        for path, file in files.items():
            for side, data in (("a", file.packaged), ("b", file.now)):
                if data is not None:
                    (folder / side / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / side / path).write_bytes(data)
        options = ("--no-index", "--no-prefix", "--no-renames", "--full-index", "--text")
        diff = run_git("diff", *options, "a", "b", cwd=folder).stdout
    if len(diff) > MAX_PATCH_BYTES:
        raise InputError(f"the patch would be larger than the limit of {MAX_PATCH_BYTES >> 20} MiB")
    return diff
