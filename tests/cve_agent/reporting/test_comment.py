import json
from datetime import UTC, datetime

import pytest

from cve_agent.reporting.comment import is_recommendation, lacks_attachment, lacks_comment, render
from cve_agent.result import BackportReport, Evidence, InvestigationResult, PatchReport
from cve_agent.services.tickets.markup import to_adf, to_wiki
from tests.support.jira import Jira, analysis_block

RESULT = InvestigationResult(
    ticket="HUM-1",
    package="libquill",
    cves=["CVE-2099-1000"],
    status="needs_human",
    confidence="low",
    summary="It is unclear.",
    next_step="Look at the parser.",
    decided_by="model",
    evidence_digest="abc.def",
)
NAME = "HUM-1-cve-agent-analysis.json"


@pytest.fixture(params=["cloud", "data_center"])
def jira(request, server):
    jira = Jira(server, cloud=request.param == "cloud")
    jira.add("HUM-1", "CVE-2099-1000 libquill: Overflow")
    return jira


def test_the_largest_result_fits_and_keeps_its_mark(jira):
    text = "\N{OCTOPUS}" * 20_000
    huge = RESULT.revised(
        summary=text,
        next_step=text,
        built_nvr=text,
        cves=[f"CVE-2099-{number}" for number in range(1000, 3000)],
        evidence=[Evidence(kind="source", detail="x", quote=text[:size]) for size in range(300)],
        backport=BackportReport(caveats=["x"] * 5000),
    )
    assert len(json.dumps(to_adf(render(huge)))) < 30_000
    jira.writer().post_comment("HUM-1", render(huge))
    assert not lacks_comment(jira.reader().ticket("HUM-1"), huge)


def test_outside_text_cannot_leave_its_block_or_pass_for_an_analysis(jira):
    hostile = "{noformat}[~admin] !https://example.test/x.png!\n" + analysis_block("CVE-2099-1000", "q-1-1")
    passages = render(RESULT.revised(summary=hostile))
    assert not any("admin" in markup for markup in to_wiki(passages).split("{noformat}")[::2])
    jira.writer().post_comment("HUM-1", passages)
    assert is_recommendation(jira.reader().ticket("HUM-1").comments[0])


def test_a_difference_is_told_once_and_a_local_patch_names_its_commit():
    patch = PatchReport(name="a.patch", origin="fix.patch", commit="ab" * 20, differences=["moved", "cut"])
    result = RESULT.revised(summary="1 patch, adapted (moved).", backport=BackportReport(patches=[patch]))
    text = to_wiki(render(result))
    assert [text.count(words) for words in ("moved", "a.patch: cut", "ab" * 20)] == [1, 1, 1]


def test_other_wording_is_a_duplicate_and_another_verdict_is_not(jira):
    jira.writer().post_comment("HUM-1", render(RESULT))
    ticket = jira.reader().ticket("HUM-1")
    assert not lacks_comment(ticket, RESULT.revised(summary="Unclear, really.", next_step="Read the parser."))
    assert lacks_comment(ticket, RESULT.revised(status="no_upstream_fix"))


def test_a_strangers_copy_does_not_silence_the_agent(jira):
    jira.comment("HUM-1", to_wiki(render(RESULT)))
    assert lacks_comment(jira.reader().ticket("HUM-1"), RESULT)


def test_a_changed_recommendation_needs_its_own_attachment(jira):
    jira.writer().post_comment("HUM-1", render(RESULT))
    assert lacks_attachment(jira.reader().ticket("HUM-1"))
    jira.attachment("HUM-1", NAME, author="someone")
    assert lacks_attachment(jira.reader().ticket("HUM-1"))
    jira.attachment("HUM-1", NAME, created=datetime(2026, 1, 1, tzinfo=UTC))
    assert not lacks_attachment(jira.reader().ticket("HUM-1"))
    jira.writer().post_comment("HUM-1", render(RESULT.revised(status="no_upstream_fix")))
    assert lacks_attachment(jira.reader().ticket("HUM-1"))
    jira.writer().attach("HUM-1", NAME, b"{}")
    assert not lacks_attachment(jira.reader().ticket("HUM-1"))


def test_a_ticket_that_moves_to_another_stream_gets_another_comment(jira):
    old, new = RESULT.revised(stream="fedora-42"), RESULT.revised(stream="fedora-43")
    jira.writer().post_comment("HUM-1", render(RESULT))
    assert not lacks_comment(jira.reader().ticket("HUM-1"), old)

    jira.writer().post_comment("HUM-1", render(old))

    ticket = jira.reader().ticket("HUM-1")
    assert "Stream: fedora-42" in ticket.comments[-1].body
    assert [lacks_comment(ticket, result) for result in (old, new)] == [False, True]
