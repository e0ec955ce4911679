"""Fits a vetted fix to the package. Where it is present, also gathers what a proof must know of the tree."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.vetting import VettedFix
from cve_agent.package.patches.mail import message_of
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined, Outcome, Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.remedies.backport.upstream import path_of, upstream_commits
from cve_agent.result import CollectionRecord, Evidence, record


@dataclass(frozen=True)
class Fit:
    outcome: Outcome
    carriers: dict[str, str] = field(default_factory=dict)
    """The message of each downstream patch that carries the fix, by its name."""
    records: tuple[CollectionRecord, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    upstream_paths: tuple[str, ...] = ()
    """Every file that the fix changes, whether the package has it or not."""

    @property
    def is_present(self) -> bool:
        return isinstance(self.outcome, AlreadyPresent)


def fit_fix(source: PackageSource, request: Request) -> Fit:
    outcome, provenance = prepare(source, request), {}
    paths: tuple[str, ...] = ()
    with suppress(Unsupported):
        paths = tuple(path_of(diff) for commit in upstream_commits(request.fixes) for diff in commit.files)
    with suppress(Unsupported):
        provenance = source.provenance()
    is_declined = isinstance(outcome, Declined)
    records = (
        record("prepare-backport", "limitation" if is_declined else "success", outcome.summary, **provenance),
    )
    if not isinstance(outcome, AlreadyPresent):
        return Fit(outcome, records=records, upstream_paths=paths)
    carriers = {name: message_of(source.files.read(name)) for name in outcome.report.carried_by}
    return Fit(outcome, carriers, records, upstream_paths=paths)


def may_have_upstream_backport(fix: VettedFix, fit: Fit) -> bool:
    """If a pull request does not fit, upstream's own backport of it to the shipped line may."""
    is_misfit = isinstance(fit.outcome, Declined) and bool(fit.outcome.report.head_start)
    return is_misfit and any(link.kind == "pull" for link in fix.links)


def preferred(original: tuple[VettedFix, Fit], backport: tuple[VettedFix, Fit]) -> tuple[VettedFix, Fit]:
    """Upstream's backport, if it fits and changes a file in which the original did not, or was merged."""
    (fix, fit), (other, other_fit) = original, backport
    misfits = {posixpath.basename(h.path) for h in fit.outcome.report.head_start if h.state == "does_not_fit"}
    changed = (
        map(posixpath.basename, other_fit.outcome.paths) if isinstance(other_fit.outcome, Change) else ()
    )
    if misfits.intersection(changed) or (other_fit.is_present and other.voucher == "reviewer"):
        return replace(other, records=fix.records, evidence=fix.evidence), other_fit
    return original
