import pytest

from cve_agent.decisions.link_roles import link_roles
from cve_agent.services.forges.settings import ForgeSettings

CVE = "CVE-2099-1000"
A, B = (f"https://github.com/acme/quill/commit/{letter * 40}" for letter in "ab")


@pytest.mark.parametrize(
    ("block", "fixes", "can_clear"),
    [
        (f"Upstream fix: {A} (branch 2.4)", [A], True),
        (f"Fixes for {CVE}:\n  - {A}\n  - {B}", [A, B], True),
        (f"Introduced by: {A}\nPatch: {B}", [B], True),
        (f"Introduced in:\n  {A}", [], True),
        (f"Introduced by {A}, fixed by {B}", [], False),
        (f"Incomplete fix: {A}\nUpstream fix: {B}", [B], False),
        (f"Fix of CVE-2098-1111: {A}", [], False),
        (f"References: {A}", [A], False),
        (f"Fixed in: 2.4.2\n{A}", [A], False),
    ],
)
def test_only_a_link_called_the_fix_can_clear(block, fixes, can_clear):
    roles = link_roles(block, CVE, ForgeSettings())
    assert ([link.url for link in roles.fixes], roles.incomplete is None) == (fixes, can_clear)
