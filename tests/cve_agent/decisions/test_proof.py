"""Each obligation of a proof, broken one at a time, on real packages."""

from dataclasses import replace

import pytest

from cve_agent.decisions.build_match import NO_BUILDS, BuildMatch
from cve_agent.decisions.claim import Claim, LinkRoles
from cve_agent.decisions.fitting import fit_fix
from cve_agent.decisions.patch_refs import ref_of
from cve_agent.decisions.proof import Inspection, Proof, prove
from cve_agent.decisions.verdicts import by_proof, embargoed
from cve_agent.decisions.vetting import NoFix, Nomination, vet
from cve_agent.package.components.survey import Copy, Survey
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.services.forges.fix import Fix
from cve_agent.services.tickets.analysis import Analysis
from cve_agent.services.tickets.ticket import Comment
from tests.support.distribution import fixed, flawed
from tests.support.packages import make_package, make_patch

CVE = "CVE-2099-1000"
FLAWED, FIXED = {"src/glyph.c": flawed("glyph")}, {"src/glyph.c": fixed("glyph")}
PATCH = make_patch(FLAWED, FIXED)
BUILT = BuildMatch("verified", "the digests agree")
ABSENT = Survey(name="tiny-uri")


def claim(*lines, **fields):
    trusted = Analysis("\n".join(lines), Comment(body="")) if lines else None
    return Claim((CVE,), **{"doubt": "nobody says so", "trusted": trusted} | fields)


def bundled(*versions):
    return Survey(
        name="tiny-uri", copies=[Copy(where="the SBOM", version=v, ecosystem="npm") for v in versions]
    )


@pytest.fixture
def inspect(tmp_path):
    def inspected(files=FIXED, *surveys, patches=None, match=BUILT):
        fix = Fix(PATCH, "fix.patch")
        with PackageSource(make_package(tmp_path / "quill", files, patches=patches)) as source:
            fit = fit_fix(source, Request((CVE,), (fix,)))
        vetted = vet(Nomination("operator", (fix.origin,)), [ref_of(fix)], None, CVE)
        return Inspection("1.0", vetted, fit, surveys, match)

    return inspected


def without_fix(*surveys, second_thoughts=None):
    return Inspection("1.0", NoFix(second_thoughts=second_thoughts), None, surveys, BUILT)


def test_a_present_fix(inspect):
    proof = prove(claim(), inspect())
    assert (proof.status, proof.report.built_nvr_match, list(proof.report.obligations)) == (
        *("already_fixed", "verified", [1, 2, 3, 4, 5, 6]),
    )


@pytest.mark.parametrize("field", ["wrong_subject", "wider_subject"])
def test_1_the_subject(inspect, field):
    for found in (inspect(), without_fix(ABSENT)):
        assert prove(claim(**{field: "another tree"}), found).reason == "another tree"


@pytest.mark.parametrize(
    ("name", "subject", "holds"),
    [
        ("check.patch", "Check", True),
        ("CVE-2098-1111.patch", "Check", False),
        ("check.patch", "Fix CVE-2098-1111", False),
        (f"{CVE}.patch", "Fix CVE-2098-1111", True),
    ],
)
def test_2_the_carrying_patch_is_this_cves(inspect, name, subject, holds):
    proof = prove(claim(), inspect(FLAWED, patches={name: make_patch(FLAWED, FIXED, subject)}))
    assert isinstance(proof, Proof) if holds else "names CVE-2098-1111" in proof.reason


@pytest.mark.parametrize("field", ["unattributed", "gap"])
def test_2_and_3_the_fix_is_this_cves_and_whole(inspect, field):
    found = inspect()
    assert prove(claim(), replace(found, fix=replace(found.fix, **{field: "a doubt"}))).reason == "a doubt"


@pytest.mark.parametrize(
    ("fixed_in", "is_carried", "holds"),
    [("1.0.2", False, False), ("2.0", False, False), ("1.0.2", True, True), ("1.0", False, True)],
)
def test_4_a_later_fixed_version_needs_a_patch(inspect, fixed_in, is_carried, holds):
    found = inspect(FLAWED, patches={"check.patch": PATCH}) if is_carried else inspect()
    proof = prove(claim(f"Fixed in: {fixed_in}"), found)
    assert isinstance(proof, Proof) if holds else f"puts the fix in {fixed_in}" in proof.reason


@pytest.mark.parametrize(
    ("copy", "holds"), [(flawed("glyph"), False), (fixed("glyph"), True), ("int other;\n", True)]
)
def test_5_a_second_copy_of_the_file(inspect, copy, holds):
    found = inspect(FIXED | {"third_party/old/glyph.c": copy})
    assert isinstance(prove(claim(), found), Proof) == holds
    assert holds or "third_party/old/glyph.c" in found.fit.outcome.unfixed


def test_5_several_versions_of_the_component(inspect):
    assert "several versions" in prove(claim(), inspect(FIXED, bundled("1.0.0", "2.0.0"))).reason


def test_6_other_packaging_was_built(inspect):
    assert prove(claim(), inspect(match=BuildMatch("mismatch", "it differs"))).reason == "it differs"


def test_6_without_builds_none_is_named_as_fixed(inspect):
    found, base = inspect(match=NO_BUILDS), embargoed("HUM-1").revised(built_nvr="quill-1.0-3.hum1")
    result = by_proof(base, found.fix, found.fit, prove(claim(), found))
    assert (result.status, result.built_nvr, result.proof.speaks_of) == ("already_fixed", None, "packaging")
    assert "Fixed in Build" not in result.next_step


def test_every_named_component_must_be_absent():
    assert prove(claim(), without_fix(ABSENT)).justification == "Component not Present"
    for surveys in ([], [ABSENT, bundled("1.0.0")]):
        assert prove(claim(), without_fix(*surveys)).reason is None
    assert prove(Claim((CVE, "CVE-2099-2000"), "two"), without_fix(ABSENT)).reason is None


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        (claim(doubt=None), "this very build"),
        (claim(says_affected=True), "finds the package affected"),
        (claim("Component version: 2.1"), "bundled copy"),
    ],
)
def test_absence_is_contradicted_by_the_ticket(said, reason):
    assert reason in prove(said, without_fix(ABSENT)).reason


def test_a_fix_that_fits_contradicts_absence_and_range(inspect):
    said, found = claim("Affected: < 1.5.0", "Fixed in: 1.5.0", "Component version: 1.5.0"), inspect(FLAWED)
    for survey in (ABSENT, bundled("1.5.0")):
        assert "the code that the fix changes" in prove(said, replace(found, surveys=[survey])).reason


@pytest.mark.parametrize(
    ("versions", "status"),
    [
        (["2.3.1", "1.5.0"], "already_fixed"),
        (["0.9.0"], None),
        (["2.3.1", "2.2.0"], None),
        (["2.3.1", None], None),
    ],
)
def test_every_copy_against_every_range(versions, status):
    said = claim(
        "Affected: >= 1.0.0, < 1.5.0 or >= 2.0.0, < 2.3.0", "Fixed in: 1.5.0, 2.3.0", "Component version: 2"
    )
    assert getattr(prove(said, without_fix(bundled(*versions))), "status", None) == status


def test_a_fixed_release_is_in_doubt_once_the_fix_was_reverted():
    said = claim("Affected: < 1.5.0", "Fixed in: 1.5.0", "Component version: 1.6.0")
    assert prove(said, without_fix(bundled("1.6.0"), second_thoughts="reverted")).reason == "reverted"


def test_a_bundled_range_is_not_the_packages():
    said = claim("Affected: < 1.5.0", "Fixed in: 1.5.0", "Component version: 1.2.0")
    own = bundled("1.6.0").model_copy(update={"is_package": True})
    assert "not the package" in prove(said, without_fix(own)).reason


RANGE = ("Affected: < 0.9.2", "Fixed in: 0.9.2")
OWN = Survey(name="quill", is_package=True, copies=[Copy(where="Version", version="1.0")])


def test_a_commit_of_its_own_upstream_that_was_not_tried_contradicts_absence_and_range():
    for survey in (ABSENT, OWN):
        assert isinstance(prove(claim(*RANGE), without_fix(survey)), Proof)
        assert "a1b2" in prove(claim(*RANGE), replace(without_fix(survey), own_change="a1b2")).reason


def test_a_range_needs_a_finished_search_and_an_analysis_with_no_gap():
    assert prove(claim(*RANGE), replace(without_fix(OWN), unsearched="refused")).reason == "refused"
    assert (
        prove(claim(*RANGE, roles=LinkRoles(gap="a loose link")), without_fix(OWN)).reason == "a loose link"
    )


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ((*RANGE, "Fixed in: 1.0.5"), "puts the fix in 1.0.5"),
        ((*RANGE, "    1.0.5"), "puts the fix in 1.0.5"),
        ((*RANGE, "1.0.5"), "puts the fix in 1.0.5"),
        (("Affected: < 0.9.2", "Fixed in: none, still open in 0.9.5"), "says more under"),
        (("Affected: <= 0.9.5", "Fixed in: 0.9.5"), "its own fixed version"),
        (("Affected: < 0.9.2", "    >= 1.0, < 1.0.5", "Fixed in: 0.9.2"), None),
        (("Affected: < 0.9.2 or", "    >= 1.0, < 1.0.5", "Fixed in: 0.9.2"), None),
        ((*RANGE, "Affected (1.x): >= 1.0, < 1.0.5"), None),
    ],
)
def test_every_line_of_the_ranges_and_fixed_versions_counts(lines, reason):
    found = prove(claim(*lines), without_fix(OWN)).reason
    assert reason in found if reason else found is None


@pytest.mark.parametrize(
    ("examined", "holds"), [("quill-1.0-2", False), ("1.0", False), ("quill-0.9.1-2", True)]
)
def test_only_a_new_version_outdates_an_analysis_that_finds_it_affected(examined, holds):
    proof = prove(claim(*RANGE, f"NVR: {examined}", says_affected=True), without_fix(OWN))
    assert isinstance(proof, Proof) if holds else "finds this version affected" in proof.reason


def test_ranges_that_hold_the_packages_version_are_a_components_only_if_the_analysis_says_so():
    lines, found = ("Affected: >= 0.9.0, < 1.0.5", "Fixed in: 1.0.5"), without_fix(bundled("2.1.7"))
    assert "may be about the package" in prove(claim(*lines), found).reason
    assert isinstance(prove(claim(*lines, "Component version: 2.1.7"), found), Proof)


def test_4_a_release_in_the_affected_range_needs_a_patch(inspect):
    assert "counts the shipped 1.0 as affected" in prove(claim("Affected: < 1.0.5"), inspect()).reason


def test_a_version_is_older_than_the_flaw_unless_the_range_only_starts_with_its_line():
    found = without_fix(bundled("0.9.0"))
    assert prove(claim("Affected: >= 1.2.0, < 1.5.0"), found).status == "not_affected"
    assert not isinstance(prove(claim("Affected: >= 1.5.0, < 1.5.2 or >= 1.6.0, < 1.6.1"), found), Proof)


@pytest.mark.parametrize("line", ["Affected: >= 0.9.0, < 1.2.0", "Fixed in: 1.0.7"])
def test_a_plain_name_with_the_packages_versions_may_be_its_alias(line):
    assert "another name" in prove(claim(line), without_fix(ABSENT)).reason
    assert isinstance(prove(claim(line), without_fix(Survey(name="pkg:npm/tiny-uri"))), Proof)
    assert isinstance(prove(claim("Affected: < 7.1.0", "Fixed in: 7.1.0"), without_fix(ABSENT)), Proof)


def test_a_name_whose_fix_is_for_a_file_of_the_package_may_be_its_alias(inspect):
    older = {"src/glyph.c": "int glyph(const char *name, size_t length)\n{\n    return old(name);\n}\n"}
    assert "another name" in prove(claim(), inspect(older, ABSENT)).reason


NET = Survey(name="golang.org/x/net", carrier="main.go uses net/http")


def go_code(path, check=""):
    return {path: f"package a\n\nfunc take(size int) {{\n\tbegin()\n{check}\tfill(size)\n\tend()\n}}\n"}


def with_go_fix(tmp_path, files, paths, *surveys):
    sides = (
        {name: code for path in paths for name, code in go_code(path, check).items()} for check in ("", LIMIT)
    )
    fix = Fix(make_patch(*sides), "fix.patch")
    with PackageSource(make_package(tmp_path / "quill", files)) as source:
        fit = fit_fix(source, Request((CVE,), (fix,)))
    vetted = vet(Nomination("operator", (fix.origin,)), [ref_of(fix)], None, CVE)
    return Inspection("1.0", vetted, fit, surveys, BUILT)


LIMIT = "\tif size > 16 {\n\t\treturn\n\t}\n"


@pytest.mark.parametrize(
    ("paths", "holds"),
    [(["html/a.go"], True), (["html/a.go", "http2/a.go"], False), (["src/net/http/a.go"], False)],
)
def test_5_only_the_whole_fix_shows_that_gos_own_copy_lacks_the_flaw(tmp_path, paths, holds):
    found = with_go_fix(tmp_path, FIXED, paths, NET)
    assert isinstance(prove(claim(), found), Proof) == holds
    for unsure in (without_fix(NET), replace(found, fix=replace(found.fix, gap="a loose link"))):
        assert not isinstance(prove(claim(), unsure), Proof)


@pytest.mark.parametrize(("folder", "holds"), [("html", True), ("http2", False)])
def test_5_a_fix_in_a_vendored_module_does_not_reach_gos_own_copy(tmp_path, folder, holds):
    path = f"vendor/golang.org/x/net/{folder}/a.go"
    proof = prove(claim(), with_go_fix(tmp_path, go_code(path, LIMIT), [path]))
    assert isinstance(proof, Proof) if holds else "standard library has its own copy" in proof.reason
