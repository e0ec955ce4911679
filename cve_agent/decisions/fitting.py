"""Fits a vetted fix to the package. Where it is present, also gathers what a proof must know of the tree."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.vetting import VettedFix
from cve_agent.package.patches.diff import Hunk
from cve_agent.package.patches.mail import message_of
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined, Outcome, Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.remedies.backport.upstream import path_of, upstream_commits
from cve_agent.result import CollectionRecord, Evidence, record

# A shorter line, such as `return 0;`, occurs in any file.
_TELLING_BYTES = 10


@dataclass(frozen=True)
class Fit:
    outcome: Outcome
    carriers: dict[str, str] = field(default_factory=dict)
    """The message of each downstream patch that carries the fix, by its name."""
    unfixed_copy: str | None = None
    """Another file with the code that the fix changes, and without the fix."""
    records: tuple[CollectionRecord, ...] = ()
    evidence: tuple[Evidence, ...] = ()

    @property
    def is_present(self) -> bool:
        return isinstance(self.outcome, AlreadyPresent)


def fit_fix(source: PackageSource, request: Request) -> Fit:
    outcome, provenance = prepare(source, request), {}
    with suppress(Unsupported):
        provenance = source.provenance()
    is_declined = isinstance(outcome, Declined)
    records = (
        record("prepare-backport", "limitation" if is_declined else "success", outcome.summary, **provenance),
    )
    if not isinstance(outcome, AlreadyPresent):
        return Fit(outcome, records=records)
    carriers = {name: message_of(source.files.read(name)) for name in outcome.report.carried_by}
    return Fit(outcome, carriers, _unfixed_copy(source, request, outcome.paths), records)


def may_have_upstream_backport(fix: VettedFix, fit: Fit) -> bool:
    """If a pull request does not fit, upstream's own backport of it to the shipped line may."""
    is_misfit = isinstance(fit.outcome, Declined) and bool(fit.outcome.report.head_start)
    return is_misfit and any(link.kind == "pull" for link in fix.links)


def preferred(original: tuple[VettedFix, Fit], backport: tuple[VettedFix, Fit]) -> tuple[VettedFix, Fit]:
    """Upstream's backport, if it fits and changes a file in which the original did not."""
    (fix, fit), (other, other_fit) = original, backport
    misfits = {posixpath.basename(h.path) for h in fit.outcome.report.head_start if h.state == "does_not_fit"}
    if isinstance(other_fit.outcome, Change) and misfits & set(
        map(posixpath.basename, other_fit.outcome.paths)
    ):
        return replace(other, records=fix.records, evidence=fix.evidence), other_fit
    return original


def _unfixed_copy(source: PackageSource, request: Request, fixed: Sequence[str]) -> str | None:
    hunks: dict[str, list[Hunk]] = {posixpath.basename(path): [] for path in fixed}
    for diff in (diff for commit in upstream_commits(request.fixes) for diff in commit.files):
        hunks.get(posixpath.basename(path_of(diff)), []).extend(diff.hunks)
    try:
        for path in source.paths():
            namesakes = hunks.get(posixpath.basename(path))
            if namesakes and path not in fixed and (file := source.read(path)):
                lines = _telling(file.data.splitlines())
                if any(_lacks(lines, hunk) for hunk in namesakes):
                    return f"{path} has the code that the fix changes, without the fix"
    except Unsupported as reason:
        return f"the source cannot be searched for other copies: {reason}"
    return None


def _lacks(lines: set[bytes], hunk: Hunk) -> bool:
    old, new = _telling(hunk.old), _telling(hunk.new)
    is_copy = bool(old) and 2 * len(old & lines) > len(old)
    return is_copy and (old == new or not (new - old) <= lines or bool((old - new) & lines))


def _telling(lines: Iterable[bytes]) -> set[bytes]:
    return {bare for line in lines if len(bare := b"".join(line.split())) >= _TELLING_BYTES}
