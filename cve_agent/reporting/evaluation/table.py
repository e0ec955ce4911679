"""The report as plain text."""

from collections.abc import Iterator, Sequence

from cve_agent.base.logs import printable
from cve_agent.reporting.evaluation.report import (
    NO_ROUTE,
    Agreement,
    Comparison,
    Cost,
    EvalReport,
    Proposals,
    Rate,
)
from cve_agent.reporting.evaluation.score import Score
from cve_agent.result import Verdict

ROUTES, CONFIDENCE, TICKETS = "People's routes and the agent's verdicts", "Agreement by confidence", "Tickets"


def sections(report: EvalReport) -> dict[str, list[str]]:
    """The lines under each heading, the worst news first."""
    parts = {
        "False clears": _false_clears(report),
        "Proposals": _proposals(report.proposals) if report.proposals else iter(()),
        ROUTES: _confusion(report),
        CONFIDENCE: _by_confidence(report),
        "Cost": _cost(report.cost, len(report.tickets)),
        TICKETS: _tickets(report),
        "Agreement": _totals(report.agreement),
        "Against the baseline": _changes(report.baseline) if report.baseline else iter(()),
        "Notes": (f"note: {caveat}" for caveat in report.caveats),
    }
    return {heading: lines for heading, part in parts.items() if (lines := list(map(printable, part)))}


def as_text(report: EvalReport) -> str:
    return "\n\n".join(map("\n".join, sections(report).values()))


def _false_clears(report: EvalReport) -> Iterator[str]:
    clears = report.false_clears
    yield f"false clears: {_share(clears.rate)} of the tickets that needed a change{_interval(clears.rate)}"
    yield from _aligned(
        [
            [
                f"  {score.ticket}",
                " ".join(filter(None, [score.package, score.stream])),
                score.verdict,
                f"but {score.route_reason}",
            ]
            for score in report.tickets
            if score.false_clear
        ]
    )
    if clears.unchecked:
        yield f"cleared, with no known route to check by: {', '.join(clears.unchecked)}"


def _proposals(proposals: Proposals) -> Iterator[str]:
    total, wrong = sum(proposals.by_route.values()), proposals.false_clears
    yield (
        f"proposals: {total}; agree with people: {_share(proposals.agree)}{_interval(proposals.agree)};"
        f" false clears if approved: {len(wrong)}{f' ({_listed(wrong)})' if wrong else ''}"
    )
    if proposals.accepted:
        yield f"also scored as verdicts, as investigation.accept is cited: {_listed(proposals.accepted)}"


def _listed(tickets: Sequence[str]) -> str:
    return ", ".join(tickets)


def _confusion(report: EvalReport) -> Iterator[str]:
    rows = [[route, *(str(row.get(v, 0)) for v in Verdict)] for route, row in report.confusion.items()]
    heading = ["people \\ agent", *Verdict]
    if report.proposals:
        heading.append("of these, proposals")
        rows = [[*row, str(report.proposals.by_route.get(row[0], 0))] for row in rows]
    return _aligned([heading, *rows] if rows else [])


def _by_confidence(report: EvalReport) -> Iterator[str]:
    rows = confidence_rows(report)
    return _aligned([["confidence", "disposition", "route"], *rows] if rows else [])


def confidence_rows(report: EvalReport) -> list[list[str]]:
    return [
        [level, *(_share(rate) + _interval(rate) for rate in (agreement.disposition, agreement.route))]
        for level, agreement in report.by_confidence.items()
    ]


def _cost(cost: Cost, tickets: int) -> Iterator[str]:
    yield (
        f"cost per ticket: ${cost.usd_per_ticket:.4f} and {cost.tokens_per_ticket:.0f} tokens;"
        f" {cost.tickets_using_model} of {tickets} used the model, for ${cost.total.cost_usd:.4f} in all"
    )


def _tickets(report: EvalReport) -> Iterator[str]:
    yield from _aligned([_row(score, with_facts=report.mode == "replay") for score in report.tickets])
    yield from unscored(report)


def unscored(report: EvalReport) -> Iterator[str]:
    yield from (f"error: {score.ticket}: {score.error}" for score in report.failed)
    yield from (f"excluded: {item.ticket}: {item.reason}" for item in report.excluded)


def _row(score: Score, *, with_facts: bool) -> list[str]:
    current = [fact for fact, age in score.facts.items() if age == "current"]
    return [
        score.ticket,
        "agree" if score.disposition_agrees else "DISAGREE",
        f"verdict={score.verdict}",
        f"expected={score.expected_disposition or ''}",
        f"actual={score.actual_disposition or ''}",
        f"route={'!=' if score.route_agrees is False else ''}{score.expected_route or NO_ROUTE}",
        f"current={','.join(current) or 'none'}" if with_facts and score.facts else "",
        f"proposal={score.proposal.status}" if score.proposal else "",
        "FALSE CLEAR" if score.false_clear else "",
    ]


def _totals(agreement: Agreement) -> Iterator[str]:
    disposition, route = agreement.disposition, agreement.route
    yield f"disposition agreement: {_share(disposition)}{_interval(disposition)}"
    yield f"route agreement: {_share(route)}, {agreement.route_undetermined} undetermined{_interval(route)}"


def _changes(comparison: Comparison) -> Iterator[str]:
    mode = "" if comparison.same_mode else ", which was run in the other mode"
    yield f"against the baseline{mode}: {len(comparison.changed)} changed, {comparison.unchanged} unchanged"
    yield from _aligned(
        [[f"  {move.ticket}", move.direction, move.before, "->", move.after] for move in comparison.changed]
    )
    if comparison.only_now:
        yield f"  scored only now: {', '.join(comparison.only_now)}"
    if comparison.only_in_baseline:
        yield f"  scored only in the baseline: {', '.join(comparison.only_in_baseline)}"


def _share(rate: Rate) -> str:
    return f"{rate.count}/{rate.total} ({f'{rate.count / rate.total:.0%}' if rate.total else NO_ROUTE})"


def _interval(rate: Rate) -> str:
    return f", 95% interval {rate.interval[0] * 100:.0f}-{rate.interval[1]:.0%}" if rate.interval else ""


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
