"""Gives a fix the names that this release has for functions and types which upstream has since renamed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial

from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.syntax.languages import family_of
from cve_agent.package.syntax.scope import definitions_named
from cve_agent.package.syntax.text import Text, has_word, words
from cve_agent.remedies.backport.history import History, Revision
from cve_agent.remedies.backport.likeness import TOKEN
from cve_agent.remedies.backport.origins import lacking_names, origin_of_name
from cve_agent.remedies.backport.series import CommitFit
from cve_agent.remedies.backport.upstream import UpstreamCommit

_MAX_FILES = 100
_SAME_DEFINITION = 0.9


def with_old_names(fits: Sequence[CommitFit], missing: Collection[bytes]) -> list[UpstreamCommit] | None:
    """None if history shows no rename. `missing` are names that the guard found lacking."""
    renames: dict[bytes, tuple[bytes, str]] = {}
    for fit in fits:
        history = fit.commit.history
        for file, name in lacking_names(fit, missing) if history else ():
            if history and name not in renames and (origin := origin_of_name(fit, file, name)):
                old = _renamed_from(history, origin, name)
                if old and fit.before.has_word(old):
                    renames[name] = old, origin.commit
    return [_renamed(fit.commit, renames) for fit in fits] if renames else None


def _renamed_from(history: History, origin: Revision, name: bytes) -> bytes | None:
    """The name whose definition that commit gave to this one. A call that was swapped for another is none."""
    changes = [origin, *(each for each in history.changes(origin.commit) if each.path != origin.path)]
    changes = [
        each
        for each in changes
        if each.old_blob and each.new_blob and family_of(each.path) == family_of(origin.path)
    ]
    blobs = history.read(
        [blob for each in changes[:_MAX_FILES] for blob in (each.old_blob, each.new_blob) if blob]
    )
    for change, before, after in zip(changes, blobs[::2], blobs[1::2], strict=False):
        if not (before and after and has_word(after, name)):
            continue
        if not (new := _definition(Text.of(change.path, after), name)):
            continue
        text = Text.of(change.path, before)
        for old in sorted(set(words(before)) - set(words(after)))[:50]:
            tokens = [name if token == old else token for token in _definition(text, old)]
            if _is_same(tokens, new, name):
                return old
    return None


def _is_same(old: list[bytes], new: list[bytes], name: bytes) -> bool:
    """Other names may have changed along with it; numbers and operators may not."""
    if len(old) != len(new) or name not in old or old.index(name) != new.index(name):
        return False
    differing = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    return all(words(left) and words(right) for left, right in differing) and (
        SequenceMatcher(None, old, new).ratio() >= _SAME_DEFINITION
    )


def _definition(text: Text, name: bytes) -> list[bytes]:
    """The tokens of the one function, type or macro of that name."""
    found = [each.rows for each in definitions_named(text, name)]
    declaring = re.compile(rb"#define %s\b|(?:typedef .*|using |(?:pub )?type )\b%s\b" % (name, name))
    found = found or [range(row, row + 1) for row in text.rows_with(name) if declaring.match(text.keys[row])]
    code = text.code_between(found[0].start, found[0].stop) if len(found) == 1 else []
    return [token for key in code[:300] for token in TOKEN.findall(key)]


def _renamed(commit: UpstreamCommit, renames: dict[bytes, tuple[bytes, str]]) -> UpstreamCommit:
    pattern = re.compile(rb"\b(?:%s)\b" % b"|".join(map(re.escape, renames)))
    rename = partial(pattern.sub, lambda found: renames[found[0]][0])
    used = {name for diff in commit.files for name in pattern.findall(diff.raw)}
    if not used:
        return commit

    def read(path: str) -> bytes | None:
        data = commit.file_at(path)
        return data and rename(data)

    def renamed(diff: FileDiff) -> FileDiff:
        hunks = (replace(h, heading=rename(h.heading), lines=tuple(map(rename, h.lines))) for h in diff.hunks)
        return replace(diff, hunks=tuple(hunks))

    notes = (
        f"`{name.decode()}` is `{renames[name][0].decode()}` in this release, as upstream's"
        f" {renames[name][1][:12]} renamed it"
        for name in sorted(used)
    )
    return replace(
        commit, files=tuple(map(renamed, commit.files)), read_file=read, notes=(*commit.notes, *notes)
    )
