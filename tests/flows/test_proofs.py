"""A clear needs a proof: what code clears with no model, and what looks like a proof and is not."""

import pytest

from tests.support.distribution import cve_of, fixed, flawed
from tests.support.forge import sha
from tests.support.git import commit
from tests.support.jira import analysis_block
from tests.support.packages import make_patch
from tests.support.sbom import Sbom
from tests.support.server import Reply

CVE, NVR = cve_of("HUM-1"), "libquill-1.0-3.hum1"
FIXED = {"src/glyph.c": fixed("glyph")}
CARRIED = make_patch({"src/glyph.c": flawed("glyph")}, FIXED)


@pytest.fixture
def doubt(run):
    """The reason why HUM-1 goes to a person."""

    def reason(*flags):
        result = run("HUM-1", *flags)
        assert (result["status"], result["proof"], result["file_actions"]) == ("needs_human", None, [])
        return result["summary"]

    return reason


def analysed(distro, *lines, summary=f"{CVE} libquill: Overflow"):
    block = analysis_block(CVE, NVR).replace(
        "ASSESSMENT", "".join(f"  {line}\n" for line in lines) + "ASSESSMENT"
    )
    distro.jira.add("HUM-1", summary, analysis=block)


def test_a_present_fix_is_proved_without_the_model(distro, run, model):
    distro.package(files=FIXED)
    distro.ticket("HUM-1", distro.fix(), assessment="NEEDS REVIEW")
    result = run("HUM-1")
    assert (result["status"], result["built_nvr"], model.bodies) == ("already_fixed", NVR, [])
    assert (result["proof"]["built_nvr_match"], list(result["proof"]["obligations"])) == (
        "unverified",
        list("123456"),
    )


def test_the_source_rpm_tells_whether_the_packaging_was_built(distro, run, doubt):
    distro.package(patches={"check.patch": CARRIED})
    distro.ticket("HUM-1", distro.fix())
    distro.publish_srpm()
    assert run("HUM-1")["proof"]["built_nvr_match"] == "verified"
    commit(distro.rpms, "Reword", {"rpms/libquill/check.patch": CARRIED.replace(b"Fix overflow", b"Mend it")})
    assert "it holds another check.patch" in doubt()


def test_a_patch_that_is_newer_than_the_build_clears_nothing(distro, doubt):
    distro.package(patches={"check.patch": CARRIED})
    distro.ticket("HUM-1", distro.fix())
    distro.pulp.build(NVR, "02-Feb-2020 08:05")
    assert "was uploaded on 2020-02-02" in doubt()


@pytest.mark.parametrize("status", [403, 404, 503])
def test_an_unread_history_is_not_a_finished_search(distro, doubt, status):
    distro.package(files=FIXED)
    distro.ticket("HUM-1", distro.fix())
    distro.server.fail("/acme/libquill.*/info/refs", *[Reply(status)] * 4)
    assert "follow-ups are unknown" in doubt()


def test_a_history_over_the_limit_is_not_a_finished_search(distro, doubt):
    distro.config["discovery"]["history_mib"] = 0.0001
    distro.package(files=FIXED)
    distro.ticket("HUM-1", distro.fix())
    assert "follow-ups are unknown" in doubt()


def test_the_revert_of_a_fast_forwarded_merge_request_is_found(distro, doubt):
    forge = distro.package(files=FIXED, kind="gitlab")
    fix = distro.fix()
    distro.ticket("HUM-1", forge.pull(7, [fix]))
    forge.commit(f"Take it back\n\nThis reverts commit {sha(fix)}.", {"src/glyph.c": flawed("glyph")})
    assert "Upstream reverted the fix" in doubt()


@pytest.mark.parametrize("label", ["Vulnerable code added upstream in", "Introduced by", "See also"])
def test_loose_wording_makes_no_link_the_fix(distro, doubt, label):
    distro.package(files=FIXED)
    analysed(distro, f"{label}: {distro.fix()}")
    assert "no fix is named" in doubt()


@pytest.mark.parametrize(
    ("label", "rest", "reason"),
    [
        ("Fix", "{url}/compare/1234567...89abcde", "cannot be fetched"),
        ("Fix", "https://review.example.test/c/quill/+/4711", "cannot be fetched"),
        ("Also needed", "https://git.example.test/g:0123456789ab", "without saying exactly what it is"),
    ],
)
def test_a_link_that_cannot_be_read_is_not_dropped(distro, doubt, label, rest, reason):
    forge = distro.package(files=FIXED)
    analysed(distro, f"Fix: {distro.fix()}", f"{label}: {rest.format(url=forge.url)}")
    assert reason in doubt()


@pytest.mark.parametrize("files", [FIXED, {}])
def test_another_cves_fix_neither_clears_nor_is_prepared(distro, doubt, files):
    distro.package(files=files)
    distro.ticket("HUM-1", distro.fix(message="Fix CVE-2098-7777"))
    assert f"names CVE-2098-7777, and not {CVE}" in doubt()


@pytest.mark.parametrize(
    ("summary", "reason"),
    [
        (f"{CVE} toolkit:3/libquill: Overflow [hummingbird-1]", "module stream toolkit:3"),
        (f"{CVE} libquill: Overflow [rhel-9.4.z]", "release stream rhel-9.4.z"),
        (f"{CVE} libquill: Overflow [hummingbird-2]", "release stream hummingbird-2"),
        (f"{CVE} libquill: Overflow [hummingbird-all]", "not hummingbird-1 alone"),
    ],
)
def test_a_ticket_for_another_tree_is_not_cleared(distro, doubt, summary, reason):
    distro.package(files=FIXED)
    analysed(distro, f"Fix: {distro.fix()}", summary=summary)
    assert reason in doubt()


def about(distro, component, **analysis):
    distro.package()
    distro.ticket("HUM-1", assessment="NEEDS REVIEW", **analysis)
    distro.jira.set("HUM-1", customfield_10632=component)


def test_an_absent_component_is_proved_without_the_model(distro, run, model):
    about(distro, "github.com/example/wiretap")
    result = run("HUM-1")
    assert (result["status"], result["vex_justification"]) == ("not_affected", "Component not Present")
    assert (result["proof"]["kind"], model.bodies) == ("component_absent", [])


def test_the_sbom_of_another_build_proves_no_absence(distro, doubt):
    about(distro, "github.com/example/wiretap")
    distro.pulp.sbom("libquill", Sbom("libquill-0.9-1.hum1").bytes(), "03-Feb-2026 08:05")
    assert "no model is configured" in doubt()


@pytest.mark.parametrize(
    ("affected", "fixed_in", "status", "reason"),
    [
        ("< 2.1.3", "2.1.3", "already_fixed", "has the fix of 2.1.3"),
        (">= 2.4.0, < 2.4.2", "2.4.2", "not_affected", "is older than"),
        ("< 2.1.3", "2.1.9", "needs_human", "puts the fix in 2.1.9"),
        ("2.0.0 through 2.1.6", None, "needs_human", "no fixed version is stated"),
        ("< 2.1.8", "2.1.8", "needs_human", "no model is configured"),
    ],
)
def test_a_bundled_version_against_the_range(distro, run, affected, fixed_in, status, reason):
    about(distro, "tiny-uri", affected=affected, fixed_in=fixed_in)
    result = run("HUM-1")
    assert (result["status"], reason in result["summary"]) == (status, True), result["summary"]


@pytest.mark.parametrize("component", ["mingw-libquill", "compat-quill1", "RHEL 9", "Hummingbird"])
def test_another_name_for_the_package_or_its_distribution_is_not_absent(distro, doubt, component):
    about(distro, component)
    assert "does not say that the package is affected" in doubt()


@pytest.mark.parametrize("is_named", [True, False])
def test_a_reverted_fix_in_its_own_upstream_places_the_flaw_in_the_package(distro, doubt, is_named):
    forge = distro.package()
    fix = distro.fix(message=f"Fix {CVE}")
    forge.commit(f"Take it back\n\nThis reverts commit {sha(fix)}.", {"src/glyph.c": flawed("glyph")})
    distro.ticket("HUM-1", *[fix][:is_named], assessment="NEEDS REVIEW")
    distro.jira.set("HUM-1", customfield_10632="Penman")
    assert "places the flaw in the package's own upstream" in doubt()


@pytest.mark.parametrize("is_named", [True, False])
def test_an_unread_history_blocks_a_clear_by_range(distro, doubt, is_named):
    distro.package(files={"src/glyph.c": "int rewritten;\n"})
    fixes = [distro.fix()][:is_named]
    distro.server.fail("/acme/libquill.*/info/refs", *[Reply(403)] * 4)
    distro.ticket("HUM-1", *fixes, assessment="NEEDS REVIEW", affected="< 0.9.2", fixed_in="0.9.2")
    distro.jira.set("HUM-1", customfield_10632="libquill")
    assert "follow-ups are unknown" in doubt()


def test_what_the_analysis_says_after_a_link_reaches_the_reviewer(distro, run):
    distro.package()
    analysed(distro, f"Upstream fix: {distro.fix()} (part 1 of 2)")
    result = run("HUM-1")
    assert (result["status"], result["confidence"]) == ("needs_change", "medium")
    assert "part 1 of 2" in result["backport"]["caveats"][0]
