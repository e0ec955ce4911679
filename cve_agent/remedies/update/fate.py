"""Decides what becomes of one carried patch. That it fails to apply is never a reason to drop it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.exact import apply_unambiguous
from cve_agent.remedies.backport.assess import Assessment, assess
from cve_agent.remedies.backport.explain import listed
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.layout import Layout
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.upstream import path_of, upstream_commits
from cve_agent.remedies.update.ancestry import Ancestry, Traced, cited
from cve_agent.remedies.update.carried import Carried, Whole
from cve_agent.remedies.update.refresh import handed_back, how_refreshed, is_placed, refreshed
from cve_agent.remedies.update.repeats import repeated
from cve_agent.result import Fate
from cve_agent.services.forges.fix import Adaptation, Fix

_MAX_FOLLOWERS = 8
_HELD = "the new source has every change that it makes"


@dataclass(frozen=True)
class Decided:
    fate: Fate
    reason: str
    content: bytes | None = None
    """Of a refreshed patch."""
    caveat: str | None = None
    found: Assessment | None = None
    """What a person starts from."""


def decide(
    patch: Carried, later: Callable[[], Sequence[Carried]], ancestry: Ancestry | None, *, adapt: bool
) -> Decided:
    """`later` gives the patches that follow it in the same directory."""
    if patch.patch.hides_diff or not patch.patch.files:
        return Decided("needs_human", "it holds a diff in a form that is not replayed")
    whole = Whole(patch.base)
    taint = next(filter(None, map(whole.taint, patch.paths)), None)
    if (taint or patch.applies) and patch.meets_same_files:
        return Decided("kept", "the files that it changes are as in the old release")
    if taint and not patch.applies:
        return Decided("needs_human", f"it cannot be checked, as {taint}")
    # A tolerant search of tests and documentation is slow, and most patches that do not apply need none.
    found = assess(whole, patch.commits, tolerant=patch.applies, layout=Layout())
    if not taint and (found.state == "present" or (not patch.applies and _is_there_exactly(patch, found))):
        decided = Decided("dropped", _HELD)
    elif patch.applies:
        decided = _applying(patch, found, ancestry, taint)
    else:
        decided = _not_applying(patch, found, later, ancestry, adapt)
    if decided.fate == "dropped" and (modes := [path_of(diff) for diff in patch.mode_changes]):
        return Decided(
            "needs_human", f"{decided.reason}, but the mode that it gives {listed(modes)} is not checked"
        )
    return decided


def adapted(patch: Carried, adaptation: Adaptation) -> Decided:
    commits = upstream_commits([Fix(adaptation.diff, "the work tree")])
    found = assess(Whole(patch.base), commits, tolerant=False, layout=Layout())
    if not all(file.fits for fit in found.commits for file in fit.files):
        return Decided("needs_human", "what was handed back no longer fits after the patches before it")
    content = handed_back(patch, found.commits, f"Adapted to {adaptation.version} by {adaptation.by}.")
    caveat = f"{patch.name} may now do less than it did: {adaptation.gap}" if adaptation.gap else None
    return Decided("refreshed", adaptation.differences[0], content, caveat)


def _applying(patch: Carried, found: Assessment, ancestry: Ancestry | None, taint: str | None) -> Decided:
    """A patch that only adds lines can apply a second time, beside upstream's version of it."""
    is_named = bool(ancestry and ancestry.named_by(patch))
    if found.state in ("both", "present") or is_named:
        traced = ancestry.trace(patch, found) if ancestry and not taint else Traced()
        if traced.holders:
            return _by_ancestry(traced)
        if found.state in ("both", "present") or (traced.remark and not traced.is_reverted):
            reason = f"it applies, yet {traced.remark or 'the new source seems to have its changes'}"
            return Decided("needs_human", reason, found=found)
        if traced.is_reverted:
            return Decided("kept", f"it applies at zero fuzz; {traced.remark}")
    if twice := repeated(found.commits):
        return Decided("needs_human", f"it applies, but {twice}", found=found)
    doubt = taint or (found.state == "partly_present" and _of_patch(found.detail))
    return Decided(
        "kept", "it applies at zero fuzz", caveat=f"{patch.name} applies, but {doubt}" if doubt else None
    )


def _is_there_exactly(patch: Carried, found: Assessment) -> bool:
    """For what the engine does not judge: a patch that only adds files, or changes only comments."""
    if any(file.essential and file.diff.old_path for fit in found.commits for file in fit.files):
        return False
    overlay: Overlay = Whole(patch.base)
    for diff in (diff.reversed() for diff in reversed(patch.diffs)):
        now = overlay.read(diff.old_path or "")
        before = (
            None if now is None or diff.obstacle or not diff.hunks else apply_unambiguous(now, diff.hunks)
        )
        if before is None or (before and not diff.new_path):
            return False
        overlay = overlay.with_files({diff.old_path or "": before})
    return True


def _not_applying(
    patch: Carried,
    exact: Assessment,
    later: Callable[[], Sequence[Carried]],
    ancestry: Ancestry | None,
    adapt: bool,
) -> Decided:
    """Tests and documentation count only in a patch that changes nothing else. Files may have moved."""
    whole = cache(partial(assess, Whole(patch.base), patch.commits, tolerant=True, layout=Layout()))
    found = assess(Overlay(patch.base), patch.commits, tolerant=True)
    if not any(file.essential for fit in found.commits for file in fit.sources):
        found = whole()
    if found.state == "present":
        is_all = len(found.paths) >= len(patch.paths)
        return _held(patch, exact, found, _HELD + " to code that ships" * (not is_all))
    traced = ancestry.trace(patch, found) if ancestry and not found.unfixed else Traced()
    if traced.holders:
        return _held(patch, exact, found, _by_ancestry(traced).reason)
    if not traced.is_reverted and (followers := _with_followers(patch, later(), found)):
        return _held(patch, exact, found, f"the new source has its changes, as {listed(followers)} left them")
    reason = _of_patch(found.detail)
    if adapt and (fitting := next(filter(is_placed, (whole(), found)), None)):
        try:
            return _refreshed(patch, fitting, traced)
        except Unsupported as error:
            reason = _of_patch(str(error))
    return Decided("needs_human", "; ".join(filter(None, [reason, traced.remark])), found=found)


def _by_ancestry(traced: Traced) -> Decided:
    return Decided("dropped", f"the release has upstream's {cited(traced.holders)}, with the same change")


def _held(patch: Carried, whole: Assessment, found: Assessment, reason: str) -> Decided:
    """The build may still want what the patch does to tests or documentation."""
    sources = {file.diff.raw for fit in found.commits for file in fit.sources}
    others = (file for fit in whole.commits for file in fit.files if file.diff.raw not in sources)
    lost = [file.path for file in others if any(edit.state is State.FITS for edit in file.essential)]
    caveat = f"{patch.name} is dropped, and with it a change to {listed(lost)} that the release lacks"
    return Decided("dropped", reason, caveat=caveat if lost else None)


def _with_followers(patch: Carried, later: Sequence[Carried], found: Assessment) -> list[str]:
    """The later patches that edit this one's lines, if the new source has what they all make together."""
    series, lines = [patch], _added(patch)
    for other in later:
        seen = {line for diff in other.diffs for hunk in diff.hunks for line in hunk.old}
        if set(other.paths).isdisjoint(patch.paths) or lines.isdisjoint(seen):
            continue
        series.append(other)
        lines |= _added(other)
        # A tolerant search of a long series takes seconds.
        commits = [commit for each in series for commit in each.commits]
        if (
            assess(found.commits[0].before, commits, tolerant=len(series) == 2, layout=found.layout).state
            == "present"
        ):
            return [each.name for each in series[1:]]
        if len(series) > _MAX_FOLLOWERS:
            break
    return []


def _added(patch: Carried) -> set[bytes]:
    edits = (edit for diff in patch.diffs for hunk in diff.hunks for edit in hunk.edits)
    return {line for edit in edits for line in edit.lines if is_telling(line.strip())}


def _refreshed(patch: Carried, found: Assessment, traced: Traced) -> Decided:
    states = [{edit.state for file in fit.sources for edit in file.essential} for fit in found.commits]
    is_first_of_series = states[0] == {State.PRESENT} and all(len(each) == 1 for each in states)
    if traced.remark and not (traced.is_reverted or is_first_of_series):
        raise Unsupported("it could be refreshed, and might then do its work twice")
    if twice := repeated(found.commits):
        raise Unsupported(f"it fits, but {twice}")
    left_out = [file.path for fit in found.commits for file in fit.files if file.left_out]
    caveat = f"{patch.name} loses its change to {listed(left_out)}, which does not fit" if left_out else None
    reason = "; ".join(filter(None, [_of_patch(how_refreshed(found)), traced.remark * traced.is_reverted]))
    return Decided("refreshed", reason, refreshed(patch, found.commits), caveat)


def _of_patch(detail: str) -> str:
    """The engine's words are about a fix."""
    return detail.replace("the whole fix", "the whole patch").replace("the fix", "the patch")
