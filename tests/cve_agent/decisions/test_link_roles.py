import pytest
from hypothesis import given
from hypothesis import strategies as st

from cve_agent.decisions.link_roles import link_roles
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.tickets.settings import JiraSettings

CVE, OTHER = "CVE-2099-1000", "CVE-2098-1111"
HOME = "https://github.com/acme/quill"
A, B, C = (f"{HOME}/commit/{pair * 20}" for pair in ("a1", "b2", "c3"))


def roles_of(block, labels=None):
    return link_roles(block, CVE, labels or JiraSettings().fix_labels, ForgeSettings())


def urls(links):
    return [link.url for link in links]


@pytest.mark.parametrize(
    "block",
    [
        f"Upstream fix: {A} (branch 2.4)\nUpstream PR: {B}",
        f"Fixes for {CVE}:\n  - {A}\n\n  - {B}\nNext steps: backport",
        f"FIXED  BY : {A} and {B}.",
        f"* Fix, part 1: {A}\n* Fix (part 2 of 2): {B}",
        f"1. Patch #1: {A}\n2. Patch 2/2: {B}",
        f"Patches:\n{A}\n{B}\nIntroduced by: {C} (v2.0)",
        f"Fix: {A}\n     {B}\nIntroduced in:\n  c3c3c3c3",
        f"{CVE} fix (2.4.x): [a1a1a1a|{A}], [{B}]({B}) on the release-2.4 branch",
        f"Fix: {A} {B}\nReferences:\n- {A}\n- https://nvd.nist.gov/vuln/detail/{CVE}",
        f"Fix: {A} {B}\nFedora: https://src.fedoraproject.org/rpms/quill/c/{'d4' * 20}",
        f"{CVE} golang.org/x/net\n  Component: golang.org/x/net\n  Fixed in: v0.0.0-20990101-ab12cd34ef56\n"
        f"  NVR: quill-1^20990101.ab12cd3-1.hum1\n  Fix: {A}\n  Fix: {B}\nASSESSMENT: AFFECTED",
    ],
)
def test_exact_labels_give_a_whole_fix(block):
    roles = roles_of(block)
    assert (urls(roles.fixes), roles.others, roles.gap) == ([A, B], (), None)


@pytest.mark.parametrize(
    "block",
    [
        f"Vulnerable code added upstream in: {B}",
        f"References: {B}",
        f"Incomplete fix: {B}",
        f"Not a fix: {B}",
        f"Fix?: {B}",
        f"-Fix-: {B}",
        f"The fix is {B}",
        f"Fixed in: 2.4.2\n{B}",
        f"Fix of {OTHER}: {B}",
        f"Fix: {B} (for {OTHER})",
        f"{OTHER} quill\n  Fix: {B}",
        f"Fixes:\nSee also {B}",
        f"Fixes:\n\n{B}",
        f"- Fixes:\n- {B}",
        f"Introduced by: {C}, made worse by {B}",
    ],
)
def test_other_wording_never_makes_a_link_the_fix(block):
    roles = roles_of(f"Fix: {A}\n{block}")
    assert (urls(roles.fixes), urls(roles.others)) == ([A], [B])
    assert roles.gap


@pytest.mark.parametrize(
    ("block", "gap"),
    [
        (f"Fix: {A} (first half only)", "first half only"),
        (f"Fix: {A} (branch 2.4, not enough)", "not enough"),
        (f"Fix: {A}\n  reverted since", "reverted since"),
        (f"Fix: {A}\nFix 2: pending", "pending"),
        (f"Fix 1 of 2: {A}", "fewer parts"),
        (f"Fix, part 2: {A}", "fewer parts"),
        (f"Earlier attempt:\n  Patch: {A}", "Earlier attempt"),
        (f"Fix: {A}\nReverted: {A}", A),
        (f"Fix: {A}\nIntroduced by: {A}", A),
        (f"Fix: {A}\nSee {OTHER.lower()}", OTHER),
        (f"Fix: {A}\nAlso needs b2b2b2b2.", "b2b2b2b2"),
        (f"Fix: {A}\nAlso needs commit 1234567", "1234567"),
        (f"Fix: {A}\nFollow-up: #415", "#415"),
        (f"Fix: {A}\nThread: https://lists.example.test/2099/1", "lists.example.test"),
        (f"Fix: {A}\nThread: lists.example.test/2099/1", "lists.example.test"),
        (f"Fix: {A}\nFix: https://src.fedoraproject.org/rpms/quill/c/{'d4' * 20}", "packaging"),
    ],
)
def test_anything_unexplained_leaves_a_gap(block, gap):
    roles = roles_of(block)
    assert urls(roles.fixes) == [A]
    assert gap in roles.gap


@pytest.mark.parametrize(
    "form", ["Fix: {a}\nFix, part 2: {rest}", "Fixes:\n- {a}\n- {rest}", "Fix: {a}, {rest}"]
)
@pytest.mark.parametrize(
    "rest",
    [
        f"{HOME}/compare/a1a1a1a1...b2b2b2b2",
        "https://review.example.test/c/quill/+/1234",
        "b2b2b2b2b2b2",
        "acme/quill#415",
        "https://user:secret@example.test/download?id=7",
        "git://example.test/quill.git",
        f"{HOME}/issues/3",
        f"but not {B}",
    ],
)
def test_what_cannot_be_fetched_refuses_the_fix(form, rest):
    roles = roles_of(form.format(a=A, rest=rest))
    first, second = roles.fixes
    assert (first.refusal, second.forge, roles.gap) == (None, None, second.refusal)
    assert "secret" not in second.refusal


def test_a_headings_branch_holds_for_its_list():
    roles = roles_of(f"Fixes (branch 2.3):\n- {A}\nFixes:\n  2.4:\n    - {B}\n  main: {C}")
    assert ([link.branch for link in roles.fixes], roles.gap) == (["2.3", "2.4", "main"], None)


def test_the_labels_are_a_setting():
    roles = roles_of(f"Korrektur: {A}\nFix: {B}", ["korrektur"])
    assert (urls(roles.fixes), urls(roles.others)) == ([A], [B])


@given(
    st.lists(
        st.sampled_from([A, "Fix", ":", " ", "\n", "- ", "\0", "(branch 2.4)", "#1", "https://", "[", "x"])
    )
)
def test_no_link_is_dropped_without_a_gap(pieces):
    roles = roles_of("".join(pieces) + f" {B}")
    assert B in urls(roles.fixes) or roles.gap
