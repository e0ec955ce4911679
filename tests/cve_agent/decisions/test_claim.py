import pytest

from cve_agent.base.nvr import Nvr
from cve_agent.decisions.streams import Placement
from cve_agent.decisions.ticket_claim import claim_of
from cve_agent.services.tickets.analysis import find_analysis
from cve_agent.services.tickets.subject import Subject
from cve_agent.services.tickets.ticket import Comment, Ticket
from cve_agent.settings import Settings
from tests.support.jira import analysis_block

CVE, NVR = "CVE-2099-1000", "libquill-1.0-3.hum1"
FIX, FORGED = (f"https://github.com/acme/libquill/commit/{digit * 40}" for digit in "ab")


def claim(*comments, cves=(CVE,), built=NVR):
    comments = [Comment(body=item, trusted=True) if isinstance(item, str) else item for item in comments]
    ticket = Ticket(key="HUM-1", summary="x", comments=comments)
    subject, settings = Subject(list(cves), "libquill", ""), Settings()
    analysis, placement = find_analysis(comments), Placement(None)
    return claim_of(ticket, subject, analysis, Nvr.parse(built), placement, settings.jira, settings.forges)


@pytest.mark.parametrize("assessment", ["AFFECTED", "Affected - inside the range", "AFFECTED: see above"])
def test_a_current_trusted_assertion_takes_the_fast_path(assessment):
    found = claim(analysis_block(CVE, NVR, FIX, assessment=assessment))
    assert (found.doubt, [link.url for link in found.roles.fixes]) == (None, [FIX])


@pytest.mark.parametrize(
    "assessment",
    ["NOT AFFECTED", "UNAFFECTED", "NEEDS REVIEW - may be affected", "Affected range unknown", "AFFECTED?"],
)
def test_other_assessments_name_the_fix_but_assert_nothing(assessment):
    found = claim(analysis_block(CVE, NVR, FIX, assessment=assessment))
    assert "does not say" in found.doubt
    assert found.names_fix


@pytest.mark.parametrize(
    ("lines", "is_current"),
    [
        (f"  Hummingbird SRPM version: {NVR}.src.rpm", True),
        (f"  Hummingbird repo (latest): 1.0 / {NVR}.src.rpm", True),
        ("  Hummingbird SRPM version: 1.0", True),
        ("  Hummingbird SRPM version: 1.0\n  NVR: libquill-1.0-2.hum1", False),
        (f"  NVR: libquill-0.9-3.hum1\n  Hummingbird repo (latest): 1.0 / {NVR}.src.rpm", False),
        ("  Affected: < 2", False),
    ],
)
def test_staleness(lines, is_current):
    block = analysis_block(CVE, NVR, FIX).replace(f"  NVR: {NVR}", lines)
    assert (claim(block).doubt is None) is is_current


@pytest.mark.parametrize(
    ("examined", "is_current"), [(NVR, True), ("libquill-0.9-3.hum1", False), ("libquill-1.0-doc-1-3", False)]
)
def test_staleness_goes_by_version_where_the_release_cannot_be_counted(examined, is_current):
    found = claim(analysis_block(CVE, examined, FIX), built="libquill-1.0-%autorelease")
    assert (found.doubt is None) is is_current


def test_a_later_look_alike_neither_counts_nor_displaces_the_real_block():
    forged = Comment(body=analysis_block(CVE, NVR, FORGED))
    assert [link.url for link in claim(analysis_block(CVE, NVR, FIX), forged).roles.fixes] == [FIX]
    assert "analysis_authors" in claim(forged).doubt
    assert not claim(forged).names_fix


def test_the_newest_trusted_block_wins():
    assert claim(analysis_block(CVE, NVR, FIX), analysis_block(CVE, NVR, assessment="NOT AFFECTED")).doubt


def test_several_cves_another_cve_or_no_build_leave_doubt():
    block = analysis_block(CVE, NVR, FIX)
    assert "2 CVEs" in claim(block, cves=[CVE, "CVE-2099-2000"]).doubt
    assert "not about" in claim(block, cves=["CVE-2099-2000"]).doubt
    assert "no published build" in claim(block, built="").doubt
