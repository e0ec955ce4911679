"""The commits of a fix, with their paths as they are in the upstream repository."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import Edit, FileDiff, apply_edits, strip_path
from cve_agent.package.patches.exact import apply_unambiguous
from cve_agent.package.patches.mail import Commit, Mailbox, read_mailbox
from cve_agent.package.patches.programs import is_plain_path
from cve_agent.package.syntax.languages import language_of
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.history import History
from cve_agent.remedies.backport.pattern import Versions
from cve_agent.services.forges.fix import MAX_PATCH_BYTES, Fix, is_url

_MAX_PATH = 1024
_MAX_READ_AHEAD = 30
_BLOBS = re.compile(rb"\nindex ([0-9a-f]{7,64})\.\.([0-9a-f]{7,64})")
# The path, whether the line is added, and its text; no text stands for the file itself.
_ChangedLine = tuple[str | None, bool, bytes]


@dataclass(frozen=True)
class UpstreamCommit:
    origin: str
    sha: str | None
    mail: Commit
    files: tuple[FileDiff, ...]
    """Without the `a/` and `b/` of their paths."""
    read_file: Callable[[str], bytes | None] | None
    """Reads an upstream file as this commit left it."""
    history: History | None = None
    notes: tuple[str, ...] = ()
    """How `files` differ from upstream's, or why the commit is taken."""
    remarks: tuple[str, ...] = ()
    """Files left out, and a person's doing. Each diff is still between the blobs that it names."""
    adapted_by: str | None = None
    components: tuple[str, ...] = ()

    @property
    def reference(self) -> str:
        """Where a reader finds it."""
        return self.origin if is_url(self.origin) or not self.sha else f"commit {self.sha}"

    @cached_property
    def _versions(self) -> dict[bytes, Versions | None]:
        return {}

    def versions(self, diff: FileDiff, candidates: Iterable[bytes] = ()) -> Versions | None:
        """Upstream's whole file around one of its diffs, or around the reverse of one.

        One of the candidates serves as that file if it has the blob id which the diff gives.
        """
        own = next((each for each in self.files if each.raw is diff.raw), None)
        if not (own and own.old_path and own.new_path and own.hunks):
            return None
        if own.raw not in self._versions:
            self._versions[own.raw] = _versions(
                own, _from_candidates(own, candidates) or self.file_after(own)
            )
        found = self._versions[own.raw]
        return found if not found or set(diff.hunks) <= set(own.hunks) else found.reversed()

    def other_file(self, path: str) -> bytes | None:
        """Any upstream file, as this commit left it."""
        if self.read_file:
            return self.read_file(path)
        return self.history.read([f"{self.sha}:{path}"])[0] if self.history and self.sha else None

    def file_at(self, path: str) -> bytes | None:
        """Like `other_file`, but a file that the commit changes is also found by its blob id."""
        diff = next((each for each in self.files if each.new_path == path), None)
        return self.file_after(diff) if diff else self.other_file(path)

    def file_after(self, diff: FileDiff) -> bytes | None:
        if self.read_file and (data := self.read_file(diff.new_path or "")) is not None:
            return data
        if not self.history:
            return None
        if self.sha:
            # One request serves all of the commit's files.
            paths = {each.new_path for each in self.files if each.old_path and language_of(each.old_path)}
            names = [f"{self.sha}:{path}" for path in (diff.new_path, *list(paths)[:_MAX_READ_AHEAD])]
            if data := self.history.read(names)[0]:
                return data
        # A rebased or mailed commit has another id, but its diff names the blob that it leaves.
        return next(iter(self.history.read([blob.decode() for blob in _blob_ids(diff)[1:]])), None)

    def rewritten(
        self, diffs: dict[FileDiff, FileDiff], contents: dict[str | None, bytes], notes: Sequence[str]
    ) -> "UpstreamCommit":
        """With other diffs in the place of some, and the files that those leave."""
        if not diffs:
            return self
        return replace(
            self,
            files=tuple(diffs.get(diff, diff) for diff in self.files),
            read_file=lambda path: contents.get(path) or self.file_at(path),
            notes=(*self.notes, *notes),
        )

    @cached_property
    def identity(self) -> str:
        """The same for one change, whatever URL, file or branch it came from."""
        changes = [
            (diff.old_path, diff.new_path, diff.new_mode, [hunk.lines for hunk in diff.hunks] or diff.raw)
            for diff in self.files
        ]
        return hashlib.sha256(repr(changes).encode()).hexdigest()


def _blob_ids(diff: FileDiff) -> tuple[bytes, ...]:
    """Of the file before and after, perhaps cut short."""
    return found.groups() if (found := _BLOBS.search(diff.raw.partition(b"\n@@")[0])) else ()


def _from_candidates(diff: FileDiff, candidates: Iterable[bytes]) -> bytes | None:
    """The file after the diff."""
    ids = _blob_ids(diff)
    for data in candidates if ids else ():
        blob = hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest().encode()
        if blob.startswith(ids):
            return data if blob.startswith(ids[1]) else apply_unambiguous(data, diff.hunks)
    return None


def _versions(diff: FileDiff, data: bytes | None) -> Versions | None:
    """None unless the file is the one that the diff was made from."""
    after = Text.of(diff.new_path or "", data or b"")
    edits, shift, end = [], 0, 0
    for hunk in diff.hunks:
        start = hunk.new_start
        if (
            start < end
            or hunk.old_start != start + shift
            or after.lines[start : start + len(hunk.new)] != hunk.new
        ):
            return None
        end, shift = start + len(hunk.new), shift + len(hunk.old) - len(hunk.new)
        edits.append(Edit(start, end, tuple(hunk.old)))
    return Versions(Text(apply_edits(after.lines, edits), after.language), after) if data else None


def path_of(diff: FileDiff) -> str:
    return diff.old_path or diff.new_path or ""


def upstream_commits(fixes: Sequence[Fix]) -> list[UpstreamCommit]:
    """In apply order, each commit once. Raises Unsupported for what is not a usable patch."""
    if not fixes:
        raise Unsupported("no fix was given")
    read = [_read(fix) for fix in fixes]
    given = {number for mailbox, _ in read for number in mailbox.numbers}
    for fix, (mailbox, _) in zip(fixes, read, strict=True):
        if lost := min(mailbox.lacks - given, default=None):
            raise Unsupported(
                f"{fix.origin} is not a usable patch: its series lacks mail {lost.position}/{lost.total}; "
                "to take only some of a series, give each mail as a fix of its own"
            )
    return _without_repeats([commits for _, commits in read])


def _read(fix: Fix) -> tuple[Mailbox, list[UpstreamCommit]]:
    try:
        if len(fix.patch) > MAX_PATCH_BYTES:
            raise Unsupported(f"it is larger than {MAX_PATCH_BYTES >> 20} MiB")
        mailbox = read_mailbox(fix.patch)
        sha, read_file = (fix.commit, fix.read_file) if len(mailbox.commits) == 1 else (None, None)
        history = History(fix.repository) if fix.repository else None
        return mailbox, [
            UpstreamCommit(
                fix.origin, sha or mail.sha, mail, _files(mail), read_file, history, components=fix.components
            )
            for mail in mailbox.commits
        ]
    except Unsupported as error:
        raise Unsupported(f"{fix.origin} is not a usable patch: {error}") from None


def _without_repeats(fixes: list[list[UpstreamCommit]]) -> list[UpstreamCommit]:
    """A change that comes again is a repeat, unless it was undone in between or is made at another place."""
    kept: list[UpstreamCommit] = []
    by_identity: dict[str, int] = {}
    by_line: dict[_ChangedLine, int] = {}
    # A mailbox settles the order of its commits, so naming one of them again adds nothing.
    settled: set[tuple[str, str | bytes]] = set()
    for commits in fixes:
        first = len(kept)
        keys = [(commit.identity, commit.sha or commit.mail.headers) for commit in commits]
        for commit, key in zip(commits, keys, strict=True):
            lines = _changed_lines(commit)
            if (earlier := by_identity.get(commit.identity)) is not None:
                undoing = [by_line.get((path, not added, text), -1) for path, added, text in lines]
                undone = min(undoing, default=-1) > earlier
                if key in settled or not (undone or _elsewhere(kept[earlier], commit, earlier >= first)):
                    continue
            by_identity[commit.identity] = len(kept)
            by_line |= dict.fromkeys(lines, len(kept))
            kept.append(commit)
        settled.update(keys if len(commits) > 1 else ())
    return kept


def _changed_lines(commit: UpstreamCommit) -> list[_ChangedLine]:
    lines: list[_ChangedLine] = []
    for diff in commit.files:
        if diff.old_path != diff.new_path:
            sides = ((diff.old_path, False), (diff.new_path, True))
            lines += [(path, added, b"") for path, added in sides if path]
        for line in (line for hunk in diff.hunks for line in hunk.lines if not line.startswith(b" ")):
            added = line.startswith(b"+")
            lines.append((diff.new_path if added else diff.old_path, added, line[1:]))
    return lines


def _elsewhere(one: UpstreamCommit, other: UpstreamCommit, same_mailbox: bool) -> bool:
    """Whether equal hunks mend twin code. Line numbers also differ from one branch to another."""
    hunks = ([hunk for diff in commit.files for hunk in diff.hunks] for commit in (one, other))
    return any(
        (left.heading and right.heading and left.heading != right.heading)
        or (same_mailbox and left.old_start != right.old_start)
        for left, right in zip(*hunks, strict=True)
    )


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
