"""The patch files that a backport adds: their text and their proof."""

import re
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.patches.programs import Rejected
from cve_agent.package.patches.render import render_diff
from cve_agent.package.spec.plan import Slot
from cve_agent.remedies.backport.explain import differences
from cve_agent.remedies.backport.layout import Layout
from cve_agent.remedies.backport.patch_point import PatchPoint
from cve_agent.remedies.backport.series import CommitFit
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.result import PatchReport

# What GNU patch, under any indentation, or git am would take for the start of a diff or of another mail.
_LIKE_A_DIFF = re.compile(
    rb"^(?=[ \tX]*(?:- )*(?:---|\+\+\+ |\*\*\*|@@ |diff |Index:|Prereq:|\d[\d,]*[acd][\d,]*\s*$)"
    rb"|From .*\d\d:\d\d)",
    re.MULTILINE,
)
_KEPT_HEADER = re.compile(rb"From |(From|Date|Subject|MIME-Version|Content-Type|Content-Transfer-Encoding):")


class PatchFile(NamedTuple):
    commit: UpstreamCommit
    content: bytes
    differences: list[str]

    def report(self, name: str) -> PatchReport:
        commit = self.commit
        return PatchReport(
            name=name,
            origin=commit.origin,
            commit=commit.sha,
            differences=self.differences,
            adapted_by=commit.adapted_by,
        )


def proven_patch(fit: CommitFit, layout: Layout, point: PatchPoint, slot: Slot) -> PatchFile:
    """Upstream's own diff where that will do. Raises Unsupported unless the spec's patch program agrees."""
    if slot.strip is None and any("/" in change.path for change in fit.changes):
        raise Unsupported("the spec applies patches without -p, so none can reach a file in a subdirectory")
    found = [*fit.commit.remarks, *differences(fit, layout)]
    if not found:
        verbatim = _header(fit.commit, found) + b"".join(diff.raw for diff in fit.commit.files)
        if _objection(verbatim, fit, point, slot) is None:
            return PatchFile(fit.commit, verbatim, found)
        found = [
            "the same lines change, but the diff is rewritten for the way in which the spec applies patches"
        ]
    content = _header(fit.commit, found) + b"".join(render_diff(change, slot.strip) for change in fit.changes)
    if objection := _objection(content, fit, point, slot):
        raise Unsupported(f"the patch fails its check with {program_of(slot)}: {objection}")
    return PatchFile(fit.commit, content, found)


def program_of(slot: Slot) -> str:
    return {"patch": "GNU patch at zero fuzz", "git_apply": "git apply", "git_am": "git am"}[slot.engine]


def _objection(patch: bytes, fit: CommitFit, point: PatchPoint, slot: Slot) -> str | None:
    """The real program must turn the files into exactly what was planned, and make no others."""
    paths = [change.path for change in fit.changes]
    before = fit.before.contents(paths)
    if any(overlay.contents(paths) != before for overlay in point.overlays):
        return "the files differ from one architecture to another"
    try:
        after = fit.before.patched_by(slot.engine, patch, paths, strip=slot.strip)
    except Rejected as error:
        return str(error)
    return None if after == fit.after.contents(paths) else "it changes other lines than it should"


def _header(commit: UpstreamCommit, found: list[str]) -> bytes:
    unfolded = re.sub(rb"\n[ \t]+", b" ", commit.mail.headers).split(b"\n")
    headers = b"".join(line + b"\n" for line in unfolded if _KEPT_HEADER.match(line))
    # git am refuses a diff that has no author.
    headers = (
        headers or b"From: Upstream <upstream@unknown.invalid>\nSubject: [PATCH] Backport an upstream fix\n"
    )
    notes = [f"Upstream: {printable(commit.reference)}"]
    notes += ["", "Differences from upstream:", *(f"* {printable(line)}" for line in found)] if found else []
    body = b"\n\n".join(filter(None, (commit.mail.message.replace(b"\0", b""), "\n".join(notes).encode())))
    return headers + b"\n" + _LIKE_A_DIFF.sub(b"> ", body) + b"\n---\n"
