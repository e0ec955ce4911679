"""The evaluation report's contract, and its totals."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import NormalDist
from typing import Literal, get_args

from pydantic import Field

from cve_agent.base.schema import Record
from cve_agent.reporting.evaluation.score import Exclusion, Fact, Score
from cve_agent.result import CLEARS, Confidence, ModelUsage, Verdict

NO_ROUTE = "n/a"
_Z = NormalDist().inv_cdf(0.975)
_PACKAGE_FACTS: dict[Fact, str] = {"srpm": "SRPM", "sbom": "SBOM", "packaging": "rpms repo"}
_OTHER_CAVEATS: dict[Fact, str] = {
    "upstream": "upstream was read as it is today, so a fix or advisory may be newer than the cutoff",
    "workspace_keys": "`affected`, `fixes` or `fixed_in` has no date, and is taken to predate the cutoff",
}


class Rate(Record):
    count: int
    total: int
    rate: float | None = None
    interval: tuple[float, float] | None = Field(default=None, description="Wilson's, at 95%.")


class Agreement(Record):
    disposition: Rate
    route: Rate = Field(description="Of the tickets whose route is known.")
    route_undetermined: int


class FalseClears(Record):
    tickets: list[str]
    rate: Rate = Field(description="Of the tickets for which people had to change the package.")
    unchecked: list[str] = Field(description="Cleared by the agent, with no known route to check that by.")


class Proposals(Record):
    """The model's unproved clears. One counts as a verdict too only if it is among `accepted`."""

    by_route: dict[str, int] = Field(description="How many there are, by people's route.")
    agree: Rate = Field(description="With people's route, of those whose route is known.")
    false_clears: list[str] = Field(description="The tickets for which people had to change the package.")
    accepted: list[str] = Field(description="Those that `investigation.accept: cited` made the verdict.")


class Cost(Record):
    total: ModelUsage
    tickets_using_model: int
    usd_per_ticket: float
    tokens_per_ticket: float


class Move(Record):
    ticket: str
    before: str
    after: str
    direction: Literal["better", "worse", "neither"]


class Comparison(Record):
    changed: list[Move]
    unchanged: int
    only_now: list[str]
    only_in_baseline: list[str]
    same_mode: bool


class EvalReport(Record):
    schema_version: Literal[1] = 1
    mode: Literal["retrospective", "replay"]
    model: str | None
    false_clears: FalseClears
    proposals: Proposals | None = Field(default=None, description="None: there were none.")
    confusion: dict[str, dict[Verdict, int]] = Field(description="People's route, then the agent's verdict.")
    by_confidence: dict[Confidence, Agreement]
    cost: Cost
    agreement: Agreement
    baseline: Comparison | None = None
    caveats: list[str]
    tickets: list[Score]
    excluded: list[Exclusion]

    @property
    def failed(self) -> list[Score]:
        return [score for score in self.tickets if score.error]


def eval_report(outcomes: Sequence[Score | Exclusion], *, replay: bool, model: str | None) -> EvalReport:
    scores = [item for item in outcomes if isinstance(item, Score)]
    levels = {level: [s for s in scores if s.confidence == level] for level in get_args(Confidence)}
    return EvalReport(
        mode="replay" if replay else "retrospective",
        model=model,
        false_clears=FalseClears(
            tickets=[score.ticket for score in scores if score.false_clear],
            rate=rate_of(s.false_clear for s in scores if s.expected_route is Verdict.NEEDS_CHANGE),
            unchecked=[s.ticket for s in scores if s.verdict in CLEARS and s.expected_route is None],
        ),
        proposals=_proposals(scores),
        confusion=_confusion(scores),
        by_confidence={level: _agreement(members) for level, members in levels.items() if members},
        cost=_cost(scores),
        agreement=_agreement(scores),
        caveats=_caveats(scores, replay),
        tickets=scores,
        excluded=[item for item in outcomes if isinstance(item, Exclusion)],
    )


def rate_of(trials: Iterable[bool]) -> Rate:
    outcomes = list(trials)
    count, total = sum(outcomes), len(outcomes)
    if not total:
        return Rate(count=0, total=0)
    # Unlike the normal approximation, Wilson's interval does not shrink to nothing at 0 of n.
    centre, spread = count + _Z**2 / 2, _Z * sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = (abs(round((centre + side) / (total + _Z**2), 4)) for side in (-spread, spread))
    return Rate(count=count, total=total, rate=round(count / total, 4), interval=(low, high))


def _agreement(scores: Sequence[Score]) -> Agreement:
    route = rate_of(score.route_agrees for score in scores if score.route_agrees is not None)
    return Agreement(
        disposition=rate_of(score.disposition_agrees for score in scores),
        route=route,
        route_undetermined=len(scores) - route.total,
    )


def _proposals(scores: Sequence[Score]) -> Proposals | None:
    proposed = [(score, score.proposal.status) for score in scores if score.proposal]
    if not proposed:
        return None
    return Proposals(
        by_route=Counter(score.expected_route or NO_ROUTE for score, _ in proposed),
        agree=rate_of(score.expected_route is status for score, status in proposed if score.expected_route),
        false_clears=[score.ticket for score in scores if score.proposes_false_clear],
        accepted=[score.ticket for score, status in proposed if score.verdict is status],
    )


def _confusion(scores: Sequence[Score]) -> dict[str, dict[Verdict, int]]:
    rows: dict[str, dict[Verdict, int]] = {
        route or NO_ROUTE: Counter(score.verdict for score in scores if score.expected_route is route)
        for route in (*Verdict, None)
    }
    return {route: row for route, row in rows.items() if row}


def _cost(scores: Sequence[Score]) -> Cost:
    total, tickets = sum((score.model_usage for score in scores), ModelUsage()), len(scores) or 1
    return Cost(
        total=total,
        tickets_using_model=sum(bool(score.model_usage.calls) for score in scores),
        usd_per_ticket=round(total.cost_usd / tickets, 6),
        tokens_per_ticket=round((total.input_tokens + total.output_tokens) / tickets, 1),
    )


def _caveats(scores: Sequence[Score], replay: bool) -> list[str]:
    def share(*facts: Fact) -> str | None:
        count = sum(any(score.facts.get(fact) == "current" for fact in facts) for score in scores)
        return f" ({count} of {len(scores)} tickets)" if count else None

    caveats = []
    if names := [name for fact, name in _PACKAGE_FACTS.items() if not replay or share(fact)]:
        caveats.append(
            f"package facts ({', '.join(names)}) are current state, not the state at decision time,"
            f" so agreement is retrospective{share(*_PACKAGE_FACTS) if replay else ''}"
        )
    return caveats + [f"{text}{share(fact)}" for fact, text in _OTHER_CAVEATS.items() if share(fact)]
