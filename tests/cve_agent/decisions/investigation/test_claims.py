import pytest

from cve_agent.decisions.investigation.claims.exclusions import exclusions
from cve_agent.decisions.investigation.claims.flaw import Component, Flaw
from cve_agent.decisions.investigation.claims.statements import fix_notes, no_fix_statements
from cve_agent.decisions.investigation.claims.versions import predates
from cve_agent.decisions.investigation.ticket_facts import TicketFacts
from tests.support.investigation import CVE

FLAW = Flaw(
    TicketFacts(ticket="HUM-1", package="quill", cves=[], summary="quill: static LDAP buffer overrun")
)


def found(spec):
    return bool(exclusions(spec, is_spec=True, flaw=FLAW, every_file=[spec], source_paths=list))


@pytest.mark.parametrize(
    "spec",
    [
        "%configure \\\r\n  --without-ldap \\\r\n  --enable-ldaps-cache",
        "%configure --enable-ldap=no",
        "%cmake -DQUILL_WITH_LDAP:BOOL=OFF",
        "%meson -Dldap=disabled",
        "%bcond_with ldap\n%configure %{?with_ldap:--enable-ldap}",
        "%bcond ldap 0\n%if %{with ldap}\n%if 1\n%endif\n--enable-ldap\n%else\n--disable-ldap\n%endif",
        "%prep\n%if 1\n%endif\nrm -rf plugins/ldap",
        "%configure --disable-ldap\n%configure --disable-ldap --enable-small",
    ],
)
def test_settings_that_turn_the_feature_off(spec):
    assert found(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "%ifarch s390x\n--disable-ldap\n%endif",
        "if test -n x; then\n./configure --disable-ldap\nfi",
        "%configure %{?rhel:--disable-ldap}",
        "%configure # --disable-ldap",
        "# CONFIG_LDAP is not set",
        "%changelog\n- Build with --disable-ldap",
        "%check\n./run --disable-ldap",
        "%configure --disable-ldap\n%configure --enable-ldap",
        "%bcond_with ldap\n%cmake -DWITH_LDAP=ON",
        "%configure --disable-ldap-cache",
        "%configure --disable-static --disable-quill",
        "%configure --without-system-ldap",
        "%cmake -DNO_LDAP=OFF",
        "%prep\nrm -rf tests/ldap",
        "%prep\nrm %{buildroot}%{_docdir}/ldap",
        "%post\nrm -f /var/cache/ldap",
        "%bcond_with ldap",
        "%bcond_with ldap\n%global with_ldap 1\n%configure %{?with_ldap:--enable-ldap}",
        "%bcond_with ldap\n%if %{without ldap}\n--enable-ldap\n%endif",
        "cd minimal\n%configure --disable-ldap\ncd ../full\n%configure",
    ],
)
def test_settings_that_may_leave_it_on(spec):
    assert not found(spec)


@pytest.mark.parametrize(
    ("sentence", "accepted"),
    [
        ("ASSESSMENT: AFFECTED - no upstream fix available", True),
        ("There is currently no patch.", True),
        ("This has not been fixed upstream.", True),
        ("No upstream fix found.", False),
        ("There is no fix needed.", False),
        ("No fix is available for 1.x.", False),
        ("No fix is available in Fedora.", False),
        ("No patch exists, but 2.0 rewrites the parser.", False),
        ("Is it true that no fix exists?", False),
    ],
)
def test_statements_that_no_fix_exists(sentence, accepted):
    assert bool(no_fix_statements(sentence)) is accepted


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        (f"* Fix an overflow when the name is not terminated ({CVE})", True),
        (f"* Do not crash\n* Fix an overflow in the table\n  reader ({CVE})\n* Will fix more soon", True),
        (f"/*\n * Bounding the copy\n * prevents {CVE}.\n */", True),
        (f"/*\n * This check does not\n * fix {CVE}.\n */", False),
        (f"# TODO:\n# fix {CVE}", False),
        (f"Fix {CVE} for short\ninput; long input is still a problem", False),
        (f"Fixed CVE-2099-20000\n{CVE} in the table reader", False),
        (f"* Fix a typo\n* {CVE}", False),
        (f"To fix {CVE}, turn the cache off.", False),
        (f"Requires inkpot 2.1, which fixes {CVE}", False),
        (f"{CVE} is fixed in inkpot 2.1", False),
        (f"Attempt to fix {CVE}", False),
    ],
)
def test_a_note_is_judged_with_the_lines_that_it_wraps_onto(text, accepted):
    shown = next(line for line in text.splitlines() if CVE in line)
    assert bool(fix_notes(text, shown, frozenset({CVE}))) is accepted


@pytest.mark.parametrize(
    ("version", "ranges", "older"),
    [
        ("1.9", ">= 1.10, < 2", True),
        ("1.9", "2.0 through 2.2 or >= 3.0, < 3.1", True),
        ("2.0", ">= 2.0.0, < 2.4", False),
        ("3.0", ">= 2.0, < 2.4", False),
        ("1.0", "< 1.5 or >= 2.0, < 2.3", False),
        ("1.2", ">= 2.0, < 2.3, >= 1.0, < 1.5", False),
        ("1.9", ">= 2.0rc1, < 2.3", False),
        ("0.0.0-20260101-abc", ">= 1.0", False),
        ("1.0", "", False),
    ],
)
def test_versions_older_than_the_flaw(version, ranges, older):
    assert predates(version, ranges) is older


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("python3-tiny-uri", "import tiny_uri"),
        ("perl-Tiny-URI", "use Tiny::URI;"),
        ("pkg:npm/%40demo/tiny-uri@1.0", "tinyuri.min.js"),
        ("example.test/org/net/http2/v3", "require example.test/org/net v0.1.0"),
        ("golang-example-org-inkpot", "vendor/example.test/org/inkpot"),
        ("org.example:inkpot-core", "inkpot-core-1.0.jar"),
        ("Acme Inkpot Server", "inkpot.h"),
        ("libinkpot2", "-linkpot"),
        ("??", "anything, since the name says nothing"),
    ],
)
def test_a_component_is_recognised_under_its_other_spellings(name, text):
    assert Component(name, "quill").named_in(text)
