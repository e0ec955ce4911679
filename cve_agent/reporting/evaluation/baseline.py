"""What changed since an earlier report."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from cve_agent.base.errors import InputError
from cve_agent.base.json_file import read_json
from cve_agent.base.schema import describe
from cve_agent.reporting.evaluation.report import Comparison, EvalReport, Move
from cve_agent.reporting.evaluation.score import Score


def read_baseline(path: Path) -> EvalReport:
    try:
        return EvalReport.model_validate(read_json(path))
    except ValidationError as error:
        raise InputError(f"{path} is not a JSON report of `eval`: {describe(error)}") from None


def compared(report: EvalReport, baseline: EvalReport) -> EvalReport:
    old, new = ({score.ticket: score for score in each.tickets} for each in (baseline, report))
    moves = [
        Move(ticket=key, before=_label(old[key]), after=_label(score), direction=_direction(old[key], score))
        for key, score in new.items()
        if key in old
    ]
    changed = [move for move in moves if move.before != move.after]
    comparison = Comparison(
        changed=changed,
        unchanged=len(moves) - len(changed),
        only_now=[key for key in new if key not in old],
        only_in_baseline=[key for key in old if key not in new],
        same_mode=report.mode == baseline.mode,
    )
    return report.model_copy(update={"baseline": comparison})


def _label(score: Score) -> str:
    """Everything whose change is worth a line. The wording of a summary differs from run to run."""
    remarks = [
        score.confidence,
        score.prepared and "prepared",
        score.proposal and f"{score.proposal.status} proposed",
        score.false_clear and "FALSE CLEAR",
        "agrees" if score.disposition_agrees else "disagrees",
        score.route_agrees is False and "wrong route",
    ]
    return f"{score.verdict} ({', '.join(str(remark) for remark in remarks if remark)})"


def _direction(before: Score, after: Score) -> Literal["better", "worse", "neither"]:
    was, now = (
        (
            not score.false_clear,
            score.disposition_agrees,
            bool(score.route_agrees),
            not score.error,
            not score.proposes_false_clear,
        )
        for score in (before, after)
    )
    return "better" if now > was else "worse" if now < was else "neither"
