"""Each trust rule, for each kind of voucher."""

import pytest

from cve_agent.decisions.origin import Origin
from cve_agent.decisions.vetting import NoFix, Nomination, UpstreamCheck, admit, vet
from cve_agent.remedies.upstream.follow_ups import FollowUps
from cve_agent.result import Evidence, record
from cve_agent.services.forges.fix import PatchRef
from cve_agent.services.forges.interface import Taken
from cve_agent.services.forges.links import parse_link
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import known_upstream

CVE, URL = "CVE-2099-1000", f"https://github.com/acme/quill/commit/{'a' * 40}"
LATER = [Evidence(kind="upstream", detail="b0b0b0b")]
VOUCHERS = ["operator", "analysis", "discovery", "model"]


def nominated(voucher):
    return Nomination(voucher, (URL,), (parse_link(URL, ForgeSettings()),))


def vetted(voucher="analysis", message=f"Fix {CVE}", origin=URL, taken="yes", **later):
    upstream = UpstreamCheck({URL: Taken(answer=taken, detail="so it says")}, FollowUps(**later))
    return vet(nominated(voucher), [PatchRef(origin, "", None, message)], upstream, CVE)


@pytest.mark.parametrize("voucher", VOUCHERS)
def test_only_the_operator_may_name_a_strangers_commit(voucher):
    origin = Origin(
        known_upstream("quill", None, ["https://github.com/official/quill"], ForgeSettings()), "1.0"
    )
    is_refused = voucher != "operator"
    assert (admit(nominated(voucher), origin) is not None) == is_refused
    assert isinstance(vetted(voucher, taken="no"), NoFix) == is_refused


@pytest.mark.parametrize("voucher", VOUCHERS)
def test_a_revert_refuses_anyones_fix(voucher):
    assert vetted(voucher, reverts=LATER).refusal == LATER[0].detail


@pytest.mark.parametrize("voucher", VOUCHERS)
def test_only_a_named_fix_is_attributed(voucher):
    assert (vetted(voucher).unattributed is None) == (voucher in ("operator", "analysis"))


@pytest.mark.parametrize(
    ("outcome", "is_whole"), [("success", True), ("partial", False), ("limitation", False)]
)
def test_only_a_finished_search_leaves_the_fix_whole(outcome, is_whole):
    fix = vetted(records=[record("discovery_history", outcome, "why")])
    assert (fix.gap is None, not fix.caveats) == (is_whole, is_whole)


def test_a_follow_up_is_a_gap_and_a_caveat():
    fix = vetted(follow_ups=LATER)
    assert ("followed the fix up" in fix.gap, fix.caveats) == (True, ("Not included: b0b0b0b",))


@pytest.mark.parametrize(
    ("message", "origin", "outcome"),
    [
        ("Check the length", URL, "attributed"),
        (f"Fix CVE-2098-1111 and {CVE}", URL, "attributed"),
        ("Fix cve-2098-1111", URL, "refused"),
        ("Check the length\n\nThis is similar to CVE-2098-1111.", URL, "doubted"),
        ("", "fixes/cve_2098_1111.patch", "doubted"),
        ("Fix CVE-2098-1111", f"fixes/{CVE}.patch", "attributed"),
    ],
)
def test_a_fix_that_names_only_other_cves(message, origin, outcome):
    fix = vetted("operator", message, origin)
    assert outcome == (
        "refused" if isinstance(fix, NoFix) else "doubted" if fix.unattributed else "attributed"
    )


@pytest.mark.parametrize(
    "message", ["Tidy up", f"Add a test for {CVE}", f"Work around a bug similar to {CVE}"]
)
def test_the_models_commit_must_call_itself_the_fix(message):
    assert "nor its own message" in vetted("model", message).refusal
