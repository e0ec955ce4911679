"""Files that the archive ships although they are generated from those that a fix changes."""

from collections.abc import Sequence

from cve_agent.package.shipping.stale import Stale, stale_outputs
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit

_AUTOTOOLS = ("Makefile.in", "configure")


def outdated_by(fits: Sequence[CommitFit]) -> list[Stale]:
    overlay = fits[0].before
    return stale_outputs(
        overlay, overlay.base.scripts, [change.path for fit in fits for change in fit.changes]
    )


def lacking_output(overlay: Overlay, found: Assessment) -> Stale | None:
    """One that the build uses, and that is not seen to have a fix which its input has."""
    for stale in stale_outputs(overlay, overlay.base.scripts, found.paths):
        if not stale.used or overlay.is_patched(stale.output, found.carried_by):
            continue
        # A release's `configure` and makefiles are made when its archive is.
        is_from_release = stale.output.endswith(_AUTOTOOLS) and not overlay.is_patched(
            stale.input, found.carried_by
        )
        if not (is_from_release or _shows_fix(overlay, found, stale)):
            return stale
    return None


def _shows_fix(overlay: Overlay, found: Assessment, stale: Stale) -> bool:
    """By the fix's lines, which generators mostly copy; or else by words that only those lines have."""
    output = b"".join((overlay.read(stale.output) or b"").split())
    edits = [
        each.made
        for fit in found.undone
        for file in fit.sources
        if file.path == stale.input
        for each in file.essential
        if each.made
    ]
    added, removed = (
        {b"".join(key.split()).translate(None, b"\1\2") for key in keys if is_telling(key)}
        for keys in (
            [key for each in edits for key in each.added.code],
            [key for each in edits for key in each.removed],
        )
    )
    if any(line in output for line in removed - added if not any(line in other for other in added)):
        return False
    unfixed = set(words(found.undone[-1].after.read(stale.input) or b""))
    novel = {word for each in edits for key in each.added.code for word in words(key)} - unfixed
    return bool(added) and (
        all(line in output for line in added)
        or (bool(novel) and novel <= set(words(overlay.read(stale.output) or b"")))
    )


def describe(stale: Stale) -> str:
    made = f"{stale.input} without the fix"
    remedy = "run autoreconf" if stale.output.endswith(_AUTOTOOLS) else "generate it again"
    return f"the archive ships {stale.output}, made from {made}, and the spec does not {remedy}"
