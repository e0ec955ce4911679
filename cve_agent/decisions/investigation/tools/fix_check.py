"""Checks a fix against the packaged source: the known one, the package's own patches, or the model's pick."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.schema import Section
from cve_agent.decisions import vetting
from cve_agent.decisions.investigation.commits import shown_link
from cve_agent.decisions.investigation.inquiry import MAX_READ_CHARS, Inquiry
from cve_agent.decisions.investigation.observation import ABSENCES, Conclusion, Observation, refusal
from cve_agent.decisions.investigation.tools import package_files, text
from cve_agent.decisions.patch_refs import ref_of
from cve_agent.decisions.upstream_check import upstream_check
from cve_agent.decisions.vetting import NoFix, VettedFix
from cve_agent.package.patches.mail import message_of
from cve_agent.remedies.backport.check import FixCheck, check_fix
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.links import Link
from cve_agent.services.model.interface import Json

_MAX_PATHS = 100
_MEANINGS = {
    "applies": "This diff is absent from the inspected source. That does not show the flaw is reachable.",
    "present": "The inspected source already holds this diff.",
    "both": "It both applies and reverses. Inconclusive.",
    "partly_present": "Only a part of this diff is in the inspected source.",
    "does_not_fit": "It neither applies nor reverses. Inconclusive: the code may differ and still be flawed.",
}


class Commit(Section):
    url: text.Name
    """A commit or pull request that appears in the facts or a tool result."""


def check_upstream_fix(inquiry: Inquiry, arguments: Commit) -> Observation:
    """Test whether a fix in the package's upstream applies to the packaged source or is in it. Once only."""
    inquiry.require_read_budget()
    if inquiry.fix_check_used:
        raise Unsupported("the one fix check of this ticket is used up")
    if (link := shown_link(inquiry, arguments.url)) is None:
        return refusal("fix_check", "that is no commit from the facts or a tool result", final=False)
    if refused := vetting.admit(vetting.cited([link]), inquiry.question.origin):
        raise Unsupported(refused.refusal)
    inquiry.prepared()
    try:
        observation = _check_cited(inquiry, link)
    except Unsupported as reason:
        observation = refusal("fix_check", str(reason))
    except CollectionError as error:
        # Otherwise a dead link in any comment would fail the ticket on every sweep.
        if error.status != 404:
            raise
        observation = refusal("fix_check", str(error))
    inquiry.fix_check_used = True
    return observation


def _check_cited(inquiry: Inquiry, link: Link) -> Observation:
    question = inquiry.question
    components = question.origin.components_for([link])
    fixes = [replace(fix, components=components) for fix in question.forges.fixes([link])]
    check, patches = check_fix(inquiry.prepared(), fixes), [ref_of(fix) for fix in fixes]
    cve = next(iter(_named(inquiry, *(patch.message for patch in patches))), inquiry.claim.cves[0])
    upstream = upstream_check(question.discovery, [link], cve)
    fix = vetting.vet(vetting.cited([link]), patches, upstream, cve)
    unfinished = (search.detail for search in upstream.later.records if search.outcome != "success")
    objection = fix.second_thoughts or next(
        (f"upstream's history could not be searched for follow-ups ({why})" for why in unfinished), None
    )
    # Any old commit is present in the source, and a forge serves a fork's under upstream's address too.
    doubt = fix.refusal if isinstance(fix, NoFix) else None
    if (taken := upstream.taken[link.url]).answer != "yes":
        doubt = doubt or f"upstream is not shown to have taken it: {taken.detail}"
    found = _observed(inquiry, fixes, check, "model", doubt or objection)
    contradicts = dict(found.contradicts)
    if objection:
        contradicts[Conclusion.FIXED] = objection
    return replace(found, contradicts=contradicts)


def check_known_fix(inquiry: Inquiry, fix: VettedFix) -> Observation:
    fixes = inquiry.question.patches
    check = check_fix(inquiry.prepared(), fixes)
    # A record may list the commit that brought the flaw in.
    carriers = [message_of(inquiry.source.files.read(name)) for name in check.carried_by]
    is_named = _named(inquiry, *(patch.message for patch in fix.patches), *check.carried_by, *carriers)
    found = _observed(inquiry, fixes, check, fix.voucher, None if is_named else fix.unattributed)
    return replace(found, result={**found.result, "may_be_incomplete": fix.gap})


def patches_for_the_cve(inquiry: Inquiry) -> list[Fix]:
    """The declared patches whose name, message or comment in the spec has the CVE's id, applied or not."""
    found = {}
    with suppress(Unsupported):
        spec, files = inquiry.source.spec, package_files.text_files(inquiry)[0]
        lines = text.decode(spec.content).split("\n")
        for patch in (patch for build in spec.builds for patch in build.patches if patch.file in files):
            comment = takewhile(lambda line: line.startswith("#"), reversed(lines[: patch.line - 1]))
            if _named(inquiry, patch.file, message_of(files[patch.file]), *comment):
                found[patch.file] = Fix(files[patch.file], patch.file)
    return list(found.values())


def check_carried(inquiry: Inquiry, patches: Sequence[Fix]) -> Observation:
    """A patch may be left out of %prep, or undone by a later one."""
    return _observed(inquiry, patches, check_fix(inquiry.prepared(), patches), "packaging", None)


def _named(inquiry: Inquiry, *texts: str) -> list[str]:
    return [cve for cve in cve_ids("\n".join(texts).replace("_", "-")) if cve in inquiry.claim.cves]


def _observed(
    inquiry: Inquiry, fixes: Sequence[Fix], check: FixCheck, named_by: str, doubt: str | None
) -> Observation:
    whole = text.decode(b"".join(fix.patch[: 4 * MAX_READ_CHARS + 1] for fix in fixes))
    excerpt = inquiry.excerpt(whole)
    result: Json = {
        "commits": [fix.origin for fix in fixes][:_MAX_PATHS],
        "named_by": named_by,
        "state": check.state,
        "meaning": _MEANINGS[check.state],
        "detail": check.detail[:1000],
        "paths": check.paths[:_MAX_PATHS],
        "carried_by": check.carried_by[:_MAX_PATHS],
        "taint": check.taint,
        "not_shown_to_be_the_fix": doubt,
        "patch_diff": excerpt,
        "patch_truncated": len(excerpt) < len(whole),
        "provenance": inquiry.provenance(),
    }
    bears_on, contradicts = set(), {}
    if check.state == "present" and not doubt:
        inquiry.is_patched |= bool(check.carried_by)
        bears_on = {Conclusion.FIXED}
        contradicts = dict.fromkeys(ABSENCES, f"the source holds the code that {fixes[0].origin} fixed")
    elif check.state != "present" and _finds_its_code(check):
        bears_on = {Conclusion.AFFECTED} if check.state == "applies" else set()
        reason = f"the source holds code that {fixes[0].origin} changes, without the whole fix"
        contradicts = dict.fromkeys([*ABSENCES, Conclusion.FIXED], reason)
    if not doubt or _named(inquiry, *(message_of(fix.patch) for fix in fixes)):
        contradicts[Conclusion.NO_FIX] = f"{fixes[0].origin} is a change for the CVE"
    details = {**text.counts(result), "state": check.state, "commits": " ".join(result["commits"])}
    return Observation(
        "fix_check", result, "success", details, () if check.taint else bears_on, None, contradicts
    )


def _finds_its_code(check: FixCheck) -> bool:
    fits = (hunk.state == "fits" and hunk.path in check.paths for hunk in check.hunks)
    return check.state != "does_not_fit" or any(fits)
