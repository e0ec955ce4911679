"""Shows from upstream's history that a release holds a patch whose lines have changed again since.

A release holds a patch only if
1. it has commits, which the old release lacks, that the patch names or that made most of the patch's lines;
2. in each hunk that is not there as it is, every line of code is one that upstream changed too, or
   differs only in names from a line of a commit that the patch names;
3. no commit has reverted one of those, by its message or by its lines, or has removed a check of a
   hunk that is wholly gone and added none with one of its names;
4. none of the patch's hunks can still be applied.
The caller has compared the archive with the release's tag.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cve_agent.base.logs import printable
from cve_agent.package.patches.diff import Hunk
from cve_agent.package.syntax.text import Text, fragment, words
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.history import History
from cve_agent.remedies.backport.likeness import alike, is_telling
from cve_agent.remedies.backport.series import FileFit
from cve_agent.remedies.update.carried import Carried
from cve_agent.remedies.update.releases import Logged, Releases

_COMMIT_ID = re.compile(r"\b[0-9a-f]{7,40}\b")
_PLAIN_DIFFS = ("-p", "-U0", "--no-merges", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_CHECK = re.compile(rb"\b(?:if|elif|unless|while|assert)\b")
_LOGIC = re.compile(rb"&&|\|\||[<>=!]=|(?<!-)>|[<!+%/]|-(?!>)|[0-9]+|\b(?i:true|false)\b")
_MAX_READ = 400
_MAX_COMPARED = 500
_MIN_SUBJECT = 12


class Line(NamedTuple):
    is_added: bool
    code: bytes


class Traced(NamedTuple):
    holders: Sequence[Logged] = ()
    """The commits that made the patch's changes. Empty unless the release provably holds it."""
    remark: str = ""
    """Set if upstream made a like change that proves nothing."""
    is_reverted: bool = False


@dataclass(frozen=True)
class Ancestry:
    releases: Releases
    prefix: str
    """Where the source's files are in the repository."""

    def named_by(self, patch: Carried) -> list[Logged]:
        """The new commits that the patch cites, or whose subject it has."""
        ids = tuple(_COMMIT_ID.findall(patch.prose))
        subjects = {each for each in patch.subjects if len(each) >= _MIN_SUBJECT}
        return [
            each for each in self.releases.commits if each.commit.startswith(ids) or each.subject in subjects
        ]

    def trace(self, patch: Carried, found: Assessment) -> Traced:
        files = [file for commit in found.commits for file in commit.sources]
        wanted = _lines(line for file in files for hunk in file.diff.hunks for line in hunk.lines)
        named = self.named_by(patch)
        changes = self._changes(patch.paths, named)
        holders = [
            each
            for each in self.releases.commits
            if (lines := changes.get(each.commit))
            and (2 * len(wanted & lines) > len(wanted) or (each in named and _share_a_line(wanted, lines)))
        ]
        if not holders:
            return Traced()
        said = f"upstream's {cited(holders)} made a like change"
        texts = {file.path: found.commits[0].before.text(file.path) for file in files}
        gone = {line for file in files for line in _vanished_checks(file, texts[file.path])}
        reverts = {each: revert for each in holders if (revert := self._revert(each, changes, gone))}
        # A change that was reverted may have landed again.
        if not (holders := [each for each in holders if each not in reverts]):
            return Traced(remark=f"{said}, and {cited([*reverts.values()])} took it back", is_reverted=True)
        for each in reverts:
            del changes[each.commit]
        if any(map(_can_be_applied, files)):
            return Traced(remark=f"{said}, but some of the patch can still be applied")
        made = set().union(*(changes[each.commit] for each in holders if each in named))
        others = set().union(*changes.values())
        for file in files:
            if line := next(_own_lines(file, texts[file.path], made, others), None):
                shown = printable(line.code[:80].decode(errors="replace"))
                return Traced(remark=f"{said}, but did not {'add' if line.is_added else 'remove'} `{shown}`")
        return Traced(holders)

    def undoing(self, fix: Logged, paths: Sequence[str], texts: Iterable[bytes]) -> Logged | None:
        """A commit that may have taken the fix back. `texts` are those files as the release has them."""
        changes, now = (
            self._changes(paths, [fix]),
            {_flat(line) for text in texts for line in text.split(b"\n")},
        )
        added = (line.code for line in changes.setdefault(fix.commit, set()) if line.is_added)
        return self._revert(
            fix, changes, {Line(False, code) for code in added if _CHECK.search(code) and code not in now}
        )

    def _changes(self, paths: Sequence[str], named: Sequence[Logged]) -> dict[str, set[Line]]:
        """The changed lines of the named commits, and what the others changed in these files."""
        assert self.releases.repository
        options = (*_PLAIN_DIFFS, "--no-show-signature", f"-{_MAX_READ}", "--format=%x00%H")
        places = (self.prefix + path for path in paths)
        # A copy without blobs answers nothing here, and fetches those of the named commits below.
        output = self.releases.query("log", *options, self.releases.span or "", "--", *places) or b""
        entries = (each.partition(b"\n") for each in output.split(b"\0")[1:])
        changes = {commit.decode(errors="replace"): _changed_lines(diff) for commit, _, diff in entries}
        history = History(self.releases.repository)
        for each in named[:_MAX_READ]:
            if each.commit not in changes and not each.is_merge:
                changes[each.commit] = _changed_lines(history.mail(each.commit) or b"")
        return changes

    def _revert(self, holder: Logged, changes: dict[str, set[Line]], gone: set[Line]) -> Logged | None:
        commits = self.releases.commits
        opposite = {Line(not line.is_added, line.code) for line in changes[holder.commit]}
        for later in commits[: commits.index(holder)]:
            lines = changes.get(later.commit, set())
            if lines and 5 * len(lines & opposite) >= 4 * len(lines | opposite):
                return later
            checks = (line.code for line in lines if line.is_added and _CHECK.search(line.code))
            tested = {name for code in checks for name in _names(code)}
            if any(tested.isdisjoint(_names(line.code)) for line in lines & gone):
                return later
        return self.releases.revert_of(holder)


def cited(commits: Sequence[Logged]) -> str:
    return printable(
        f"commit{'s' * (len(commits) > 1)} {', '.join(each.commit[:12] for each in commits[:8])}"
    )


def _names(check: bytes) -> set[bytes]:
    """One letter, as of the struct at hand, is shared by chance."""
    return {
        word for word in words(check) if len(word) > 1 and is_telling(word) and not _CHECK.fullmatch(word)
    }


def _vanished_checks(file: FileFit, text: Text) -> Iterator[Line]:
    """As removals, those of each hunk of whose added code nothing is left."""
    now = {_flat(line) for line in text.lines}
    for hunk in _unseen(file):
        added = {code for edit in hunk.edits for code in _code(edit.lines, text)} - set(map(_flat, hunk.old))
        if added.isdisjoint(now):
            yield from (Line(False, code) for code in added if _CHECK.search(code))


def _can_be_applied(file: FileFit) -> bool:
    hunks = ([edit for edit in hunk.edits if edit.changes_code] for hunk in file.hunks)
    return bool(file.whole and file.whole.state is State.FITS) or any(
        edits and all(edit.state is State.FITS and edit.place and edit.place.firm for edit in edits)
        for edits in hunks
    )


def _own_lines(file: FileFit, text: Text, made: set[Line], others: set[Line]) -> Iterator[Line]:
    """What only the patch does. `made` are the lines of the commits that it is a backport of."""
    now = {_flat(line) for line in text.lines}
    for hunk in _unseen(file):
        for edit in hunk.edits:
            old, new = (_code(lines, text) for lines in (hunk.old[edit.start : edit.end], edit.lines))
            changed = [
                *(Line(True, code) for code in new - old),
                *(Line(False, code) for code in old - new & now),
            ]
            yield from (line for line in sorted(changed) if line not in others and not _has_like(line, made))


def _unseen(file: FileFit) -> Sequence[Hunk]:
    if file.whole:
        return () if file.whole.state is State.PRESENT else file.diff.hunks
    return [
        fit.hunk
        for fit in file.hunks
        if any(e.changes_code and e.state is not State.PRESENT for e in fit.edits)
    ]


def _code(lines: Sequence[bytes], text: Text) -> set[bytes]:
    """Those of the lines that are more than a comment or a brace."""
    keys = fragment(list(lines), text.language).keys
    return {_flat(line) for line, key in zip(lines, keys, strict=True) if is_telling(key)}


def _flat(line: bytes) -> bytes:
    return b" ".join(line.split())


def _changed_lines(diff: bytes) -> set[Line]:
    parts = (b"\n" + diff).split(b"\ndiff --git ")[1:]
    return _lines(line for part in parts for line in part.partition(b"\n@@")[2].split(b"\n"))


def _lines(lines: Iterable[bytes]) -> set[Line]:
    changed = (Line(line[:1] == b"+", _flat(line[1:])) for line in lines if line[:1] in (b"+", b"-"))
    return {line for line in changed if is_telling(line.code)}


def _has_like(line: Line, theirs: set[Line]) -> bool:
    """A backport has other names. With another bound or operator, it may be a correction."""
    logic = _LOGIC.findall(line.code)
    pool = sorted(
        each.code for each in theirs if each.is_added == line.is_added and _LOGIC.findall(each.code) == logic
    )
    return any(alike(line.code, code) for code in pool[:_MAX_COMPARED])


def _share_a_line(ours: set[Line], theirs: set[Line]) -> bool:
    return not ours.isdisjoint(theirs) or any(
        _has_like(line, theirs) for line in sorted(ours)[:_MAX_COMPARED]
    )
