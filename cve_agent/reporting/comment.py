"""The RECOMMENDATION comment, and how to tell what a ticket already holds."""

import json
from dataclasses import dataclass

from cve_agent.base.files import digest_of
from cve_agent.base.logs import printable
from cve_agent.reporting.update_text import update_lines
from cve_agent.result import BackportReport, Evidence, InvestigationResult, Verdict
from cve_agent.services.tickets.interface import Passage
from cve_agent.services.tickets.recommendation import HEADING, MARK, is_recommendation
from cve_agent.services.tickets.ticket import Ticket, attachment_name

# Jira refuses a comment over 32,767 characters, counted in its own format. A passage may take this much
# of it as JSON, each line costing its text and its markup; there are at most five such passages.
_PASSAGE_BUDGET = 5400
_LINE_MARKUP = 70
_MAX_LINE = 1500


@dataclass(frozen=True)
class Posted:
    """The agent's latest comment on a ticket."""

    needs_change: bool
    recommendation: str
    evidence: str
    attached: bool
    """Whether the result that goes with it is attached too."""


def recommendation_digest(result: InvestigationResult, stream: str | None) -> str:
    """What a reader would act on: not a model's wording, nor the files, which change as a group grows."""
    is_open = result.status in (Verdict.NEEDS_HUMAN, Verdict.NEEDS_CHANGE) and not result.is_prepared
    return digest_of(
        result.status,
        result.vex_justification,
        result.is_prepared,
        result.backport.commits if result.backport else None,
        result.next_step if is_open and result.decided_by == "code" else None,
        *([result.proposal.status] if result.proposal else []),
        *([stream] if stream else []),
        *([result.update.new_version] if result.update else []),
    )


def render(result: InvestigationResult) -> list[Passage]:
    """Headings are the agent's own text; whatever came from outside is in the lines."""
    report = result.backport
    misfits = [hunk for hunk in (report.head_start if report else []) if hunk.state == "does_not_fit"]
    backport = [
        *(f"{action.action} {action.file_path}" for action in result.file_actions),
        *([f"It is part of one change with {result.change_in}."] if result.change_in else []),
        *(_patch_lines(report, result.summary) + report.caveats if report else []),
        *(f"Does not fit: {hunk.path} {hunk.hunk}: {hunk.reason}" for hunk in misfits),
        *(update_lines(result.update) + result.update.caveats if result.update else []),
    ]
    verdict = [f"Package: {result.built_nvr or result.package}", f"CVE: {', '.join(result.cves)}"]
    if result.stream:
        verdict.append(f"Stream: {result.stream}")
    if result.vex_justification:
        verdict.append(f"VEX justification: {result.vex_justification}")
    if result.proposal:
        verdict.append(f"The model proposes {result.proposal.status}, which code has not proved.")
    sections = {
        f"{HEADING} {result.status} ({result.confidence} confidence, by {result.decided_by})": verdict,
        "Summary": [result.summary],
        "Next step": [result.next_step] if result.next_step else [],
        "Evidence": list(dict.fromkeys(map(evidence_line, result.evidence))),
        "Update" if result.update and not report else "Backport": list(dict.fromkeys(backport)),
    }
    digest = recommendation_digest(result, result.stream)
    mark = f"cve-agent recommendation {digest} evidence {result.evidence_digest}"
    return [
        *(Passage(heading, _fitted(lines)) for heading, lines in sections.items() if lines),
        Passage(f"The full result is in the attachment {attachment_name(result.ticket or '')}.", [mark]),
    ]


def _patch_lines(report: BackportReport, summary: str) -> list[str]:
    """The summary has a lone patch's first differences already."""
    told = summary[:_MAX_LINE] if len(report.patches) == 1 else ""
    lines = []
    for patch in report.patches:
        if patch.commit and patch.commit not in patch.origin:
            lines.append(f"{patch.name}: upstream commit {patch.commit}")
        lines += (f"{patch.name}: {line}" for line in patch.differences if line not in told)
    return lines


def evidence_line(item: Evidence) -> str:
    quote = f' Quote: "{item.quote}"' if item.quote else ""
    url = f" {item.url}" if item.url and item.url not in item.detail else ""
    return f"[{item.kind}] {item.detail}{quote}{url}"


def _fitted(lines: list[str]) -> list[str]:
    kept: list[str] = []
    room = _PASSAGE_BUDGET
    for number, whole in enumerate(lines):
        line = printable(whole[:_MAX_LINE])
        while len(json.dumps(line)) > _PASSAGE_BUDGET // 2:
            line = line[: len(line) // 2]
        room -= len(json.dumps(line)) + _LINE_MARKUP
        if room < 0:
            return [*kept, f"... and {len(lines) - number} more in the attachment"]
        kept.append(line if len(line) == len(whole) else f"{line} ...")
    return kept


def last_posted(ticket: Ticket) -> Posted | None:
    # Only our own account counts here, or anyone could silence the agent by forging its mark.
    comments = [comment for comment in ticket.comments if comment.own and is_recommendation(comment)]
    if not comments:
        return None
    # The last mark, because the text above it can quote one.
    *_, mark = MARK.finditer(comments[-1].body)
    # The attachment follows its comment, so an older one belongs to an earlier recommendation.
    since = comments[-1].created if len(comments) > 1 else None
    attached = any(
        item.filename == attachment_name(ticket.key) and not (since and item.created and item.created < since)
        for item in ticket.attachments
        if item.own
    )
    needs_change = f"{HEADING} {Verdict.NEEDS_CHANGE}" in comments[-1].body[:60]
    return Posted(needs_change, mark["recommendation"], mark["evidence"], attached)


def lacks_comment(ticket: Ticket, result: InvestigationResult) -> bool:
    """A comment that names no stream stands for any."""
    posted, digests = (
        last_posted(ticket),
        [recommendation_digest(result, each) for each in (result.stream, None)],
    )
    return posted is None or posted.recommendation not in digests


def lacks_attachment(ticket: Ticket) -> bool:
    posted = last_posted(ticket)
    return posted is None or not posted.attached
