"""What upstream did to a fix afterwards."""

import re
from collections.abc import Sequence

from cve_agent.base.schema import Record
from cve_agent.remedies.upstream.candidates import url_of
from cve_agent.remedies.upstream.commit import SECOND_THOUGHTS, Commit, is_source
from cve_agent.remedies.upstream.history import History
from cve_agent.result import CollectionRecord, Evidence
from cve_agent.services.forges.patch_text import picked_from

_DAY = 24 * 3600
# A regression is mostly noticed within weeks, and its fix often cites nothing.
_UNCITED_DAYS = 30
# A shorter subject, such as "Fix overflow", is found in unrelated messages.
_QUOTABLE_SUBJECT = 25
_MAX_REPORTED = 10
_MAX_PATHS = 100


class FollowUps(Record):
    follow_ups: list[Evidence] = []
    reverts: list[Evidence] = []
    records: list[CollectionRecord] = []

    def __add__(self, other: "FollowUps") -> "FollowUps":
        return FollowUps(
            follow_ups=self.follow_ups + other.follow_ups,
            reverts=self.reverts + other.reverts,
            records=self.records + other.records,
        )

    @property
    def evidence(self) -> list[Evidence]:
        return self.reverts + self.follow_ups


def follow_ups_of(history: History, fixes: Sequence[Commit], cve: str) -> FollowUps:
    """`fixes` are the fix's commits and known copies. One without parents need not be in the history."""
    dates = [fix.committed for fix in fixes if fix.committed]
    first, last = min(dates, default=0), max(dates, default=0)
    subjects = {fix.subject for fix in fixes if fix.subject}
    quotes = {subject if len(subject) >= _QUOTABLE_SUBJECT else f'"{subject}"' for subject in subjects}
    citing = history.search([cve, *quotes, *(fix.sha[:7] for fix in fixes)])
    seen = {fix.signature for fix in fixes}
    ids = "|".join(fix.sha[:7] for fix in fixes)
    reverts, follow_ups = [], []
    for commit in reversed(citing):
        # An earlier commit counts only if it, too, claims to fix the CVE: a ticket may name half a series.
        earlier = commit.committed < first and commit.mention(cve) != "claim"
        if commit.is_merge or commit.signature in seen or earlier:
            continue
        cites = re.search(rf"\b(?:{ids})", commit.message) or any(quote in commit.message for quote in quotes)
        if not (cites or commit.mention(cve)) or _is_copy(commit, ids):
            continue
        seen.add(commit.signature)
        if commit.is_revert:
            reverts.append(_evidence(history, commit, "Upstream reverted the fix, or a change that cites it"))
        elif not commit.is_release and (
            any(map(is_source, history.paths(commit))) or SECOND_THOUGHTS.search(commit.subject)
        ):
            follow_ups.append(
                _evidence(history, commit, f"Another commit cites {'the fix' if cites else cve}")
            )
    paths = sorted({path for fix in fixes for path in history.paths(fix) if is_source(path)})[:_MAX_PATHS]
    for commit in reversed(history.touching(paths, first, last + _UNCITED_DAYS * _DAY) if paths else []):
        suspect = commit.signature not in seen and commit.parents and SECOND_THOUGHTS.search(commit.subject)
        if suspect and any(
            _functions(history, commit) & _functions(history, fix) for fix in fixes if fix.parents
        ):
            seen.add(commit.signature)
            follow_ups.append(
                _evidence(history, commit, "A possible follow-up soon changed the same function")
            )
    return FollowUps(follow_ups=follow_ups[:_MAX_REPORTED], reverts=reverts[:_MAX_REPORTED])


def _functions(history: History, commit: Commit) -> set[bytes]:
    return set(re.findall(rb"(?m)^@@ [^@]*@@(.*)", history.diff(commit)))


def _is_copy(commit: Commit, ids: str) -> bool:
    return not commit.is_revert and any(re.match(ids, sha) for sha in picked_from(commit.message))


def _evidence(history: History, commit: Commit, what: str) -> Evidence:
    detail = f"{what}: {commit.sha[:12]} ({commit.subject})"
    return Evidence(kind="upstream", detail=detail, url=url_of(history, commit))
