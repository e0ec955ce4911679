"""Which of a ticket's earlier findings VEX keeps."""

import pytest

from cve_agent.reporting.vex.history import results_by_build, with_finding
from cve_agent.result import InvestigationResult
from cve_agent.services.store.rows import Basis, Finding, History


def found(build, status, news=(), **basis):
    result = InvestigationResult(
        ticket="HUM-1", package="quill", cves=["CVE-2099-1000"], status=status, confidence="high", summary=""
    )
    return Finding(result=result.revised(built_nvr=build), basis=Basis(build=build, **basis), news=news)


FIXED = found("1", "already_fixed")


@pytest.mark.parametrize(
    ("findings", "stated"),
    [
        ([found("1", "needs_change"), found("2", "already_fixed")], ["needs_change", "already_fixed"]),
        ([FIXED, found("2", "needs_human")], ["already_fixed", "needs_human"]),
        ([FIXED, found("1", "needs_human")], ["needs_human"]),
        ([FIXED, found("1", "needs_human", packaging="next")], ["needs_human"]),
        (
            [FIXED, found("1", "needs_human", packaging="next"), found("2", "already_fixed")],
            ["already_fixed"] * 2,
        ),
        ([found("1", "needs_change"), found("1", "needs_human", packaging="next")], ["needs_change"]),
        (
            [FIXED, found("2", "needs_change"), found("3", "already_fixed")],
            ["needs_human", "needs_change", "already_fixed"],
        ),
        ([FIXED, found("2", "already_fixed", news=("a follow-up",))], ["needs_human", "already_fixed"]),
        ([FIXED, found("2", "already_fixed", fixes="two commits")], ["needs_human", "already_fixed"]),
        ([FIXED, found("2", "already_fixed", comments="a wider range")], ["needs_human", "already_fixed"]),
        ([FIXED, found("2", "needs_human", subject="another CVE")], ["needs_human"]),
        ([found(None, "needs_change"), FIXED], ["already_fixed"]),
    ],
)
def test_a_clear_stands_until_more_is_known_of_the_flaw(findings, stated):
    history = History()
    for finding in findings:
        history = with_finding(history, finding)
    assert [result.status for result in results_by_build(history, ())] == stated
