"""The commits of a fix, with their paths as they are in the upstream repository."""

import hashlib
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import FileDiff, strip_path
from cve_agent.package.patches.mail import Commit, read_commits
from cve_agent.package.patches.programs import is_plain_path
from cve_agent.services.forges.fix import MAX_PATCH_BYTES, Fix

_MAX_PATH = 1024


@dataclass(frozen=True)
class UpstreamCommit:
    origin: str
    sha: str | None
    mail: Commit
    files: tuple[FileDiff, ...]
    """Without the `a/` and `b/` of their paths."""
    read_file: Callable[[str], bytes | None] | None

    @cached_property
    def identity(self) -> str:
        """The same for one change, whatever URL, file or branch it came from."""
        changes = [
            (diff.old_path, diff.new_path, diff.new_mode, [hunk.lines for hunk in diff.hunks] or diff.raw)
            for diff in self.files
        ]
        return hashlib.sha256(repr(changes).encode()).hexdigest()


def path_of(diff: FileDiff) -> str:
    return diff.old_path or diff.new_path or ""


def upstream_commits(fixes: Sequence[Fix]) -> list[UpstreamCommit]:
    """In apply order, each change once. Raises Unsupported for what is not a usable patch."""
    commits: dict[str, UpstreamCommit] = {}
    for fix in fixes:
        try:
            if len(fix.patch) > MAX_PATCH_BYTES:
                raise Unsupported(f"it is larger than {MAX_PATCH_BYTES >> 20} MiB")
            mails = read_commits(fix.patch)
            for mail in mails:
                single = len(mails) == 1
                sha = (fix.commit if single else None) or mail.sha
                commit = UpstreamCommit(
                    fix.origin, sha, mail, _files(mail), fix.read_file if single else None
                )
                commits.setdefault(commit.identity, commit)
        except Unsupported as error:
            raise Unsupported(f"{fix.origin} is not a usable patch: {error}") from None
    if not commits:
        raise Unsupported("no fix was given")
    return list(commits.values())


def _files(mail: Commit) -> tuple[FileDiff, ...]:
    pairs = [(diff.old_path, diff.new_path) for diff in mail.files if diff.old_path and diff.new_path]
    # `git diff --no-prefix` and `diff -u x.c.orig x.c` have no directory to take off.
    unprefixed = any(old.partition("/")[0] == new.partition("/")[0] or "/" not in new for old, new in pairs)
    files = tuple(_stripped(diff, 0 if unprefixed else 1) for diff in mail.files)
    written = [diff.new_path or diff.old_path for diff in files]
    if len(set(written)) < len(written):
        raise Unsupported("one commit changes the same file twice")
    return files


def _stripped(diff: FileDiff, count: int) -> FileDiff:
    old, new = (
        path and posixpath.normpath(strip_path(path, count) or path)
        for path in (diff.old_path, diff.new_path)
    )
    for path in (old, new):
        if path and len(path) > _MAX_PATH:
            raise Unsupported(f"a path is longer than {_MAX_PATH} characters")
        if path is not None and not (is_plain_path(path) and path.isprintable()):
            raise Unsupported(f"the path {path[:200]!r} leaves the source tree or is not a plain name")
    if old is None and new is None:
        raise Unsupported("a diff names no file")
    if (diff.renamed or diff.copied) and not (old and new):
        raise Unsupported("a rename or a copy names only one file")
    if old and new and not (diff.renamed or diff.copied):
        old = new = min(new, old, key=len)
    return replace(diff, old_path=old, new_path=new)
