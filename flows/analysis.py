"""From collected facts to a verdict: code first, and the model only for what code cannot decide."""

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.verdicts import from_outcome, sentence, unbuilt, unprepared, with_preparation
from cve_agent.result import Evidence, InvestigationResult, Verdict
from cve_agent.services.forges.links import parse_link
from tasks.advice import advise
from tasks.case import Case
from tasks.collect import read_sbom
from tasks.discovery import fetch_discovered
from tasks.fixes import Fetched, backport, fetch_links, fetch_named, fetch_patches, is_present
from tasks.investigate import ask_model

_CHECK_NAME = "Check the package's name in the ticket's summary."


def analyze(case: Case) -> InvestigationResult:
    result, cited = judge(case)
    return prepare_cited(case, result, cited) if cited else result


def judge(case: Case) -> tuple[InvestigationResult, list[str]]:
    """The verdict, and the fix that the model cited for it, which `prepare_cited` takes from there."""
    if not case.subject.package or not case.subject.cves:
        missing = "CVE" if case.subject.package else "package"
        return case.result(
            f"The ticket names no {missing}.", "Word its summary as `CVE-ID package: flaw`."
        ), []
    if case.sbom_location:
        read_sbom(case)
    doubt, fetched, obstacle = case.claim.doubt, None, None
    try:
        fetched = fetch_named(case) if case.claim.names_fix else fetch_discovered(case)
        if fetched and (settled := _by_code(case, fetched)):
            return advise(case, settled), []
    except Unsupported as refusal:
        obstacle = str(refusal)
        if not doubt and case.claim.names_fix:
            remedy = "Check the fix, and backport it by hand." if case.package_state else _CHECK_NAME
            return advise(case, case.result(sentence(obstacle), remedy)), []
        case.evidence.append(Evidence(kind="upstream", detail=sentence(obstacle)))

    if case.services.model is None:
        return advise(case, _for_a_person(case, fetched, obstacle)), []
    finding = ask_model(case, case.services.model, fetched, obstacle)
    conclusion = finding.model_dump(
        include={"status", "confidence", "summary", "next_step", "vex_justification"}
    )
    base = case.result("", "")
    result = base.revised(**conclusion, decided_by="model", evidence=finding.evidence + base.evidence)
    cited = [link.url for link in finding.links] or list(case.claim.listed if finding.use_known_fix else ())
    if result.status is not Verdict.NEEDS_CHANGE or not cited:
        return advise(case, result), []
    # What code has refused, such as another release line's commit, the model cannot bring back.
    return (advise(case, unprepared(result, obstacle)), []) if obstacle else (result, cited)


def _by_code(case: Case, fetched: Fetched) -> InvestigationResult | None:
    """A package that is known to be affected gets its backport. Any other can only be shown to be fixed."""
    if case.claim.doubt and not (fetched.origin == "analysis" and is_present(case, fetched)):
        return None
    if not case.claim.doubt:
        case.evidence.insert(0, case.affected_because())
    outcome = backport(case, fetched)
    unproven = fetched.incomplete or _unbuilt(case)
    result = from_outcome(case.result("", ""), outcome, caveats=fetched.caveats, unproven=unproven)
    return None if case.claim.doubt and result.file_actions else result


def _for_a_person(case: Case, fetched: Fetched | None, obstacle: str | None) -> InvestigationResult:
    doubt = case.claim.doubt
    reasons = "; ".join(filter(None, [doubt, obstacle])) or "no fix is named, and none was found"
    summary = f"The ticket needs judgement, and no model is configured: {sentence(reasons, capital=False)}"
    next_step = "Decide whether the package is affected." if doubt else "Find the upstream fix."
    if fetched:
        next_step += f" If it is, backport {', then '.join(fix.origin for fix in fetched.fixes)} to it."
    return case.result(summary, next_step)


def _unbuilt(case: Case) -> str | None:
    try:
        return unbuilt(case.source.nvr, case.built)
    except Unsupported as refusal:
        return str(refusal)


def prepare_cited(case: Case, finding: InvestigationResult, cited: list[str]) -> InvestigationResult:
    """The model's fix goes through the same checks and preparation as a ticket's."""
    collected, found = len(case.records), len(case.evidence)
    try:
        if len(case.subject.cves) > 1:
            raise Unsupported("the ticket covers several CVEs, and the cited commits may not fix them all")
        if tuple(cited) == case.claim.listed:
            fetched = Fetched("analysis", fetch_patches(case, cited))
        else:
            fetched = fetch_links(case, [parse_link(url, case.settings.forges) for url in cited])
        result = with_preparation(finding, backport(case, fetched), fetched.caveats)
    except Unsupported as refusal:
        result = unprepared(finding, str(refusal))
    except CollectionError as error:
        if error.retryable:
            raise
        case.record(error.step or "prepare-backport", "failure", str(error))
        result = unprepared(finding, str(error))
    result = result.revised(
        collection_records=finding.collection_records + case.records[collected:],
        evidence=result.evidence + [item for item in case.evidence[found:] if item not in result.evidence],
    )
    return advise(case, result)
