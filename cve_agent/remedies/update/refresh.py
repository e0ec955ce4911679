"""Writes a carried patch again for the new source. Its own text, and each diff that still applies, stay."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.patches.diffstat import without_diffstat
from cve_agent.package.patches.exact import apply_unambiguous
from cve_agent.package.patches.programs import Rejected
from cve_agent.package.patches.render import FileChange, render_diff
from cve_agent.remedies.backport.assess import Assessment
from cve_agent.remedies.backport.explain import differences, listed
from cve_agent.remedies.backport.fit import EditFit, State
from cve_agent.remedies.backport.pattern import Method
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.spots import why_ineffective
from cve_agent.remedies.update.carried import Carried

_MAIL_START = re.compile(rb"(?m)^(?=From [0-9a-f]{40,64} )")
_DIFF = re.compile(rb"(?m)^(?:@@ -|diff -)")


def is_placed(found: Assessment) -> bool:
    """Whether each edit either has one place or is there already, and some are left to make."""
    edits = [edit for fit in found.commits for file in fit.sources for edit in file.essential]
    there = [edit for edit in edits if edit.state is State.PRESENT and _is_sure(edit)]
    fitting = [edit for edit in edits if edit.state is State.FITS]
    is_split = found.state == "partly_present" and there and fitting and len(there + fitting) == len(edits)
    return found.state == "applies" or bool(is_split and not why_ineffective(found.commits))


def _is_sure(edit: EditFit) -> bool:
    """Removed code may live on in another form, so its absence counts only among the same lines."""
    adds = bool(edit.wanted and edit.wanted.added.code)
    return not edit.place or (edit.place.firm and (adds or edit.place.method <= Method.SPACING))


def how_refreshed(found: Assessment) -> str:
    notes = []
    for fit in found.commits:
        files = []
        for file in fit.files:
            hunks = [
                hunk._replace(edits=[e for e in hunk.edits if e.state is not State.PRESENT])
                for hunk in file.hunks
            ]
            files.append(replace(file, hunks=hunks))
            if any(edit.state is State.PRESENT for edit in file.edits):
                notes.append(f"{file.path}: it loses what the new source has already")
        notes += differences(fit._replace(files=files), found.layout)
    return listed(notes, "; ") or "its context is rewritten"


def refreshed(patch: Carried, fits: Sequence[CommitFit]) -> bytes:
    """Raises Unsupported unless the spec's patch program, at zero fuzz, makes exactly the planned change."""
    is_cut = any(
        file.left_out or any(e.state is not State.FITS for e in file.edits)
        for fit in fits
        for file in fit.files
    )
    parts, position = [], 0
    for fit, diff in ((each, diff) for each in fits for diff in each.commit.files):
        files = [file for file in fit.files if file.diff.raw is diff.raw]
        if (start := patch.text.find(diff.raw, position)) < 0:
            raise Unsupported("it is encoded as a mail, and cannot be rewritten")
        prose = patch.text[position:start]
        parts += [without_diffstat(prose) if is_cut else prose, _rewritten(patch, files)]
        position = start + len(diff.raw)
    # git am stops at a mail that has no diff left.
    first, *mails = _MAIL_START.split(b"".join(parts) + patch.text[position:])
    return _proved(patch, first + b"".join(mail for mail in mails if _DIFF.search(mail)), fits)


def handed_back(patch: Carried, fits: Sequence[CommitFit], note: str) -> bytes:
    """A person's version, under the patch's first heading. It keeps the modes, which a work tree lacks."""
    heading = without_diffstat(patch.text[: max(patch.text.find(patch.diffs[0].raw), 0)])
    message, divider, rest = heading.partition(b"\n---\n")
    notes = [note, *(f"It also holds: {subject}" for subject in patch.subjects[1:])]
    notes += (f"CVE: {cve}" for cve in patch.cves if cve.encode() not in heading and cve not in patch.name)
    said = message.rstrip(b"\n") + b"\n\n" * bool(message) + "\n".join(map(printable, notes)).encode()
    changes = {change.path: change for fit in fits for change in fit.changes}
    for diff in patch.mode_changes:
        path = diff.new_path or ""
        if (before := fits[0].before.read(path)) is not None:
            change = changes.get(path, FileChange(path, before, ()))
            changes[path] = change._replace(old_mode=diff.old_mode, new_mode=diff.new_mode)
    diffs = (_rendered(patch, change) for change in changes.values())
    return _proved(patch, said + (divider or b"\n\n") + rest + b"".join(diffs), fits)


def _rewritten(patch: Carried, files: Sequence[FileFit]) -> bytes:
    changes = [change for file in files if not file.left_out for change in file.changes]
    diff = next(each for each in patch.diffs if each.raw is files[0].diff.raw)
    is_in_place = len(files) == len(changes) == 1 and changes[0].path == diff.old_path == diff.new_path
    if (
        is_in_place
        and not diff.obstacle
        and apply_unambiguous(changes[0].before or b"", diff.hunks) == changes[0].after
    ):
        return diff.raw
    return b"".join(_rendered(patch, change) for change in changes)


def _rendered(patch: Carried, change: FileChange) -> bytes:
    if patch.step.reverse or (patch.strip is None and "/" in change.path):
        raise Unsupported("the spec applies it in reverse or without -p, so it is not rewritten")
    return render_diff(change, patch.strip)


def _proved(patch: Carried, text: bytes, fits: Sequence[CommitFit]) -> bytes:
    # Imported here, since most updates refresh nothing.
    from cve_agent.remedies.backport.guard.check import check_fix_names

    if problems := check_fix_names(fits, "source").problems:
        raise Unsupported(f"it fits, but {listed(problems, '; ')}")
    changed = (change.path for fit in fits for change in fit.changes)
    paths = list(dict.fromkeys([*changed, *(diff.new_path or "" for diff in patch.mode_changes)]))
    try:
        made = fits[0].before.patched_by(patch.step.engine, text, paths, strip=patch.strip)
    except Rejected as error:
        raise Unsupported(f"once refreshed, the patch program refuses it: {error}") from None
    if made != fits[-1].after.contents(paths):
        raise Unsupported("once refreshed, it changes other lines than it should")
    return text
