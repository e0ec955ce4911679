from datetime import UTC, datetime, timedelta

import pytest

from cve_agent.base.errors import InputError
from cve_agent.base.nvr import Nvr
from cve_agent.reporting.evaluation.baseline import compared, read_baseline
from cve_agent.reporting.evaluation.decision import disposition_of, is_end_of_life, route_of
from cve_agent.reporting.evaluation.report import eval_report, rate_of
from cve_agent.reporting.evaluation.score import Exclusion, Score
from cve_agent.reporting.evaluation.table import as_text
from cve_agent.result import InvestigationResult, ModelUsage
from cve_agent.services.builds.interface import Build
from cve_agent.services.tickets.ticket import Comment, Ticket

CUTOFF = datetime(2026, 4, 8, 14, 0, 30, tzinfo=UTC)
UPLOADS = {"q-1-1": -90, "q-1-2": -30, "q-1-3": 30, "q-1-4": None}
CHANGED, CARRIED, PRUNED = ("Done-Errata", "q-1-3"), ("Done-Errata", "q-1-1"), ("Done-Errata", "q-1-9")
NOT_A_BUG = ("Not a Bug", None)


def builds(package):
    times = {nvr: seconds and CUTOFF + timedelta(seconds=seconds) for nvr, seconds in UPLOADS.items()}
    return [Build(Nvr.parse(nvr), time, "") for nvr, time in times.items() if package == "q"]


def ticket(resolution, build=None, **fields):
    return Ticket(key="HUM-1", summary="", closed=True, resolution=resolution, fixed_in_build=build, **fields)


def scored(verdict, people, key="HUM-1", confidence="high", proposed=None, **fields):
    decided = ticket(*people)
    route = route_of(decided, CUTOFF, builds)
    expected = {"expected_disposition": disposition_of(decided), "expected_route": route.verdict}
    score = Score(ticket=key, **expected, route_reason=route.reason, **fields)
    if verdict == "error":
        return score.failed("it broke")
    justification = "Component not Present" if verdict == "not_affected" else None
    said = {"status": verdict, "confidence": confidence, "vex_justification": justification}
    said["proposal"] = proposed and {"status": proposed, "reasoning": "See NEWS."}
    return score.judged(InvestigationResult(ticket=key, package="q", cves=[], summary="", **said))


def report_of(*scores, replay=False):
    return eval_report(scores, replay=replay, model=None)


@pytest.mark.parametrize(
    ("resolution", "build", "route"),
    [
        ("Done-Errata", "q-1-3.src.rpm", "needs_change"),
        ("done errata", "q-1-1", "already_fixed"),
        ("Done-Errata", "q-1-2", None),  # Listed in the handoff's own minute.
        ("Done-Errata", "q-1-4", None),
        ("Done-Errata", "q-1-9", None),
        ("Done-Errata", None, None),
        ("Done-Errata", "see the MR", None),
        ("Done-Errata", "q-1-1, q-1-3", "needs_change"),
        ("Done-Errata", "q-1-1 other-1-1", None),
        ("NOT A BUG", "q-1-3", "not_affected"),
        ("Duplicate", "q-1-3", None),
    ],
)
def test_the_route_that_people_took(resolution, build, route):
    assert route_of(ticket(resolution, build), CUTOFF, builds).verdict == route


@pytest.mark.parametrize(
    ("verdict", "people", "disposition", "route", "false_clear"),
    [
        ("needs_change", CHANGED, True, True, False),
        ("already_fixed", CHANGED, True, False, True),
        ("not_affected", CHANGED, False, False, True),
        ("needs_change", CARRIED, True, False, False),
        ("not_affected", CARRIED, False, False, False),
        ("already_fixed", PRUNED, True, None, False),
        ("not_affected", NOT_A_BUG, True, True, False),
        ("already_fixed", NOT_A_BUG, False, False, False),
        ("no_upstream_fix", CHANGED, False, False, False),
        ("needs_human", CHANGED, False, False, False),
        ("error", CHANGED, False, False, False),
        ("needs_human", ("Won't Do", None), False, None, False),
        ("error", (None, None), False, None, False),
        ("not_affected", ("Duplicate", None), False, None, False),
    ],
)
def test_both_axes(verdict, people, disposition, route, false_clear):
    score = scored(verdict, people)
    assert (score.disposition_agrees, score.route_agrees, score.false_clear) == (
        disposition,
        route,
        false_clear,
    )


def test_only_an_end_of_life_wont_do_is_excluded():
    assert is_end_of_life(ticket("Won\u2019t do", comments=[Comment(body="Package EOL: closing")]))
    assert is_end_of_life(ticket("Won't Do", labels=["package-end-of-life"]))
    assert not is_end_of_life(ticket("Won't Do", description="Low impact on geolocation"))
    assert not is_end_of_life(ticket("Not a Bug", labels=["eol"]))


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    [(0, 10, (0, 0.2775)), (5, 10, (0.2366, 0.7634)), (81, 263, (0.2553, 0.3662))],
)
def test_wilson_intervals(count, total, interval):
    assert rate_of(number < count for number in range(total)).interval == interval


def test_the_totals_and_their_text():
    usage = ModelUsage(calls=2, input_tokens=900, output_tokens=100, cost_usd=0.5)
    report = report_of(
        scored("already_fixed", CHANGED, "HUM-1", "medium", model_usage=usage),
        scored("needs_change", CHANGED, "HUM-2"),
        scored("already_fixed", PRUNED, "HUM-3"),
        scored("error", ("Dupli\x1b[2Jcate", None), "HUM-4"),
        Exclusion(ticket="HUM-5", reason="end of life"),
    )
    assert report.confusion == {
        "needs_change": {"already_fixed": 1, "needs_change": 1},
        "n/a": {"already_fixed": 1, "error": 1},
    }
    by_level = {level: (it.disposition.count, it.route.count) for level, it in report.by_confidence.items()}
    assert by_level == {"high": (2, 1), "medium": (1, 0)}
    text = as_text(report)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[0].startswith("false clears: 1/2 (50%)") and lines[1].startswith("HUM-1")
    assert {
        "cleared, with no known route to check by: HUM-3",
        "cost per ticket: $0.1250 and 250 tokens; 1 of 4 used the model, for $0.5000 in all",
        "HUM-1 agree verdict=already_fixed expected=Closed / Done-Errata actual=Closed / Done-Errata"
        " route=!=needs_change FALSE CLEAR",
        "disposition agreement: 3/4 (75%), 95% interval 30-95%",
        "route agreement: 1/2 (50%), 2 undetermined, 95% interval 9-91%",
        "error: HUM-4: it broke",
        "excluded: HUM-5: end of life",
    } <= set(lines)
    assert "(SRPM, SBOM, rpms repo) are current state" in lines[-1] and "\x1b" not in text


def lines_of(report):
    return [" ".join(line.split()) for line in as_text(report).splitlines()]


def test_proposals_are_scored_apart():
    report = report_of(
        scored("needs_human", CHANGED, "HUM-1", proposed="already_fixed"),
        scored("needs_human", NOT_A_BUG, "HUM-2", proposed="not_affected"),
        scored("needs_human", PRUNED, "HUM-3", proposed="already_fixed"),
        scored("needs_human", CHANGED, "HUM-4"),
    )
    assert (report.false_clears.tickets, report.false_clears.unchecked) == ([], [])
    assert (report.agreement.disposition.count, report.agreement.route.count) == (0, 0)
    lines = lines_of(report)
    assert {
        "proposals: 3; agree with people: 1/2 (50%), 95% interval 9-91%; false clears if approved: 1 (HUM-1)",
        "needs_change 0 0 0 0 2 0 1",
    } <= set(lines)
    assert sum(line.endswith("proposal=already_fixed") for line in lines) == 2
    assert report.proposals.accepted == []


def test_an_accepted_proposal_that_is_wrong_is_a_false_clear_too():
    report = report_of(scored("already_fixed", CHANGED, proposed="already_fixed"))
    assert report.false_clears.tickets == report.proposals.false_clears == ["HUM-1"]
    assert "also scored as verdicts, as investigation.accept is cited: HUM-1" in lines_of(report)


def test_a_baseline_from_before_proposals(tmp_path):
    old = report_of(scored("needs_human", CHANGED))
    unknown = {"proposals": True, "tickets": {"__all__": {"proposal"}}}
    (tmp_path / "old.json").write_text(old.model_dump_json(exclude=unknown))
    new = report_of(scored("needs_human", CHANGED, proposed="already_fixed"))
    (move,) = compared(new, read_baseline(tmp_path / "old.json")).baseline.changed
    assert move.direction == "worse" and "already_fixed proposed" in move.after


def test_a_report_with_every_ticket_excluded():
    text = as_text(report_of(Exclusion(ticket="HUM-5", reason="end of life")))
    assert "disposition agreement: 0/0 (n/a)" in text


def test_a_replay_has_the_caveat_only_for_what_is_current():
    replayed = dict.fromkeys(("srpm", "sbom", "packaging"), "replayed")
    whole = scored("needs_change", CHANGED, facts=replayed)
    partly = scored("needs_change", CHANGED, "HUM-2", facts=replayed | {"sbom": "current"})
    assert report_of(whole, replay=True).caveats == []
    (caveat,) = report_of(whole, partly, replay=True).caveats
    assert "(SBOM) are current state" in caveat and caveat.endswith("(1 of 2 tickets)")


def test_the_baseline_shows_what_moved(tmp_path):
    verdicts = {
        "HUM-1": ("needs_human", "already_fixed"),
        "HUM-2": ("needs_human", "needs_change"),
        "HUM-3": ("needs_human", "no_upstream_fix"),
        "HUM-4": ("needs_change", "needs_change"),
        "HUM-5": ("needs_change", None),
        "HUM-6": (None, "needs_change"),
    }
    old, new = (
        report_of(*(scored(pair[run], CHANGED, key) for key, pair in verdicts.items() if pair[run]))
        for run in (0, 1)
    )
    (tmp_path / "old.json").write_text(old.model_dump_json(), encoding="utf-8-sig")
    comparison = compared(new, read_baseline(tmp_path / "old.json")).baseline
    moves = {move.ticket: move.direction for move in comparison.changed}
    assert moves == {"HUM-1": "worse", "HUM-2": "better", "HUM-3": "neither"}
    assert (comparison.unchanged, comparison.only_in_baseline, comparison.only_now) == (
        1,
        ["HUM-5"],
        ["HUM-6"],
    )


@pytest.mark.parametrize(
    ("text", "message"), [("{", "not valid JSON"), ('{"tickets": []}', "not a JSON report")]
)
def test_a_baseline_must_be_a_report(tmp_path, text, message):
    (tmp_path / "old.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_baseline(tmp_path / "old.json")
