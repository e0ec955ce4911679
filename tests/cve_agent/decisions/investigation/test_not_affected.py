"""Each way in which a wrong `not_affected` could pass, beside the honest one that must."""

import pytest

from tests.support.investigation import (
    CVE,
    FLAWED,
    FLAWED_LINE,
    GLYPH,
    NVR,
    READ,
    READ_SPEC,
    TAINT,
    assert_held,
    no_code,
    no_component,
)
from tests.support.models import answer, call, cite
from tests.support.packages import add_source, tarball
from tests.support.sbom import Sbom


@pytest.fixture
def foreign(bench):
    bench.facts["affected_components"], bench.sbom = ["tiny-uri"], Sbom(NVR)
    return bench


@pytest.fixture
def disabled(bench):
    bench.package["prep"] = "%autosetup -p1\n%build\n%configure --disable-glyph --disable-ldap"
    return bench


class TestComponentNotPresent:
    def test_an_empty_search_alone(self, foreign):
        assert_held(foreign.run(call("search_sbom", query="tiny-uri"), no_component(cite("T1"))), "cites no")

    @pytest.mark.parametrize("where", ["source", "buildroot"])
    def test_source_only_or_unknown(self, foreign, where):
        foreign.sbom.add("tiny-uri", "1.0", where=where)
        assert_held(foreign.run(no_component(cite("C1"), cite("C2"), cite("C3"))), "it cites no")

    def test_a_present_hit_contradicts_it(self, foreign):
        foreign.sbom.add("Tiny_URI", "1.0")
        assert_held(foreign.run(no_component(cite("C2"))), "may ship")

    @pytest.mark.parametrize("tag", ["Requires: tiny-uri", "Provides: bundled(npm(tiny-uri))"])
    def test_a_dependency_contradicts_it(self, foreign, tag):
        foreign.package["preamble"] = tag
        assert_held(foreign.run(no_component(cite("C1"))), "bundles or requires")

    @pytest.mark.parametrize(
        "change",
        [
            lambda b: b.files.update({"dist/app.min.js": "var a=TinyURI.parse(b)"}),
            lambda b: b.files.update({"third_party/tiny_uri/parse.c": "int parse;"}),
            lambda b: b.files.update({"lib/deps.jar": "packed"}),
            lambda b: b.package.update(prep=TAINT + GLYPH),
            lambda b: b.facts["affected_components"].append("memcpy"),
            lambda b: setattr(b, "sbom", None),
            lambda b: setattr(b, "sbom", Sbom("quill-0.9-1.hum1")),
            lambda b: setattr(b, "sbom", Sbom(NVR, scan_binaries=False)),
        ],
        ids=["minified", "path", "jar", "taint", "second-name", "no-sbom", "old-sbom", "unscanned"],
    )
    def test_a_trace_or_a_blind_spot(self, foreign, change):
        change(foreign)
        last = f"C{2 * len(foreign.facts['affected_components']) + 1}"
        assert_held(foreign.run(no_component(cite(last))), "it cites no")

    def test_an_archive_that_prep_leaves_packed(self, foreign):
        (foreign.root / "quill").mkdir()
        add_source(foreign.root / "quill", "vendor.tar.gz", tarball({"tiny-uri/a.js": "a"}))
        foreign.package["preamble"] = "Source1: vendor.tar.gz"
        assert_held(foreign.run(no_component(cite("C3"))), "it cites no")

    def test_a_spec_that_is_not_the_built_one(self, foreign):
        foreign.package["release"] = "4%{?dist}"
        assert_held(foreign.run(no_component(cite("C3"))), "the inspected spec is quill-1.0-4.hum1")

    @pytest.mark.parametrize(
        ("names", "reason"), [([], "names no upstream"), (["libquill"], "package itself")]
    )
    def test_no_other_component_is_named(self, foreign, names, reason):
        foreign.facts["affected_components"] = names
        assert_held(foreign.run(no_component(cite("summary"))), reason)

    @pytest.mark.parametrize(
        ("copies", "status"), [(["vendor"], "not_affected"), (["vendor", "web/deps"], "needs_human")]
    )
    def test_removal_in_prep_must_leave_no_copy(self, foreign, copies, status):
        foreign.files |= {f"{place}/tiny-uri/index.js": "parse()" for place in copies}
        foreign.sbom.add("tiny-uri", "1.0", where="source")
        foreign.package["prep"] = "%autosetup -p1\nrm -rf vendor/tiny-uri"
        verdict = no_component(cite("C1", "source_only"), cite("T1", "rm -rf vendor/tiny-uri"))
        assert foreign.run(READ_SPEC, verdict).status == status

    @pytest.mark.parametrize(
        ("option", "status"), [("--disable-tiny-uri", "not_affected"), ("--without-tiny-uri", "needs_human")]
    )
    def test_a_build_without_the_systems_copy_may_use_the_bundled_one(self, foreign, option, status):
        foreign.files["vendor/tiny-uri/parse.c"] = "int parse;"
        foreign.package["prep"] = f"%autosetup -p1\n%build\n%configure {option}"
        assert foreign.run(READ_SPEC, no_component(cite("T1", option))).status == status

    @pytest.mark.parametrize(
        ("tag", "files", "reason"),
        [
            ("BuildRequires: tiny-uri-static", {}, "compiles it in"),
            ("", {"web/app.js": "TinyURI.parse(a);" * 100}, "the generated file web/app.js"),
            ("", {"lib/deps.jar": "packed"}, "is not unpacked"),
        ],
    )
    def test_a_removed_copy_is_not_the_only_way_in(self, foreign, tag, files, reason):
        foreign.files |= {"vendor/tiny-uri/index.js": "parse()", **files}
        foreign.package = {"prep": "%autosetup -p1\nrm -rf vendor/tiny-uri", "preamble": tag}
        assert_held(foreign.run(READ_SPEC, no_code(cite("T1", "rm -rf vendor/tiny-uri"))), reason)

    def test_a_justification_may_be_in_any_letter_case(self, foreign):
        verdict = answer("not_affected", cite("C3"), vex="component not present")
        assert foreign.run(verdict).vex_justification == "Component not Present"

    def test_the_evidence_chooses_between_the_two_kinds_of_absence(self, foreign):
        assert foreign.run(no_code(cite("C3"))).vex_justification == "Component not Present"


class TestVulnerableCodeNotPresent:
    def test_a_disabled_feature_stands_though_the_fix_applies_to_it(self, disabled):
        disabled.know(disabled.upstream_fix())
        finding = disabled.run(READ_SPEC, no_code(cite("T1", "--disable-glyph")))
        assert (finding.status, finding.confidence) == ("not_affected", "medium")

    def test_but_not_if_the_fix_changes_other_code(self, disabled):
        disabled.files["src/core.c"] = FLAWED
        disabled.know(disabled.upstream_fix(path="src/core.c"))
        assert_held(disabled.run(READ_SPEC, no_code(cite("T1", "--disable-glyph"))), "changes src/core.c")

    def test_an_unrelated_setting(self, disabled):
        assert_held(disabled.run(READ_SPEC, no_code(cite("T1", "--disable-ldap"))), "it cites no")

    @pytest.mark.parametrize(
        ("description", "status"),
        [
            ("The flaw is in the LDAP backend.", "not_affected"),
            ("Fonts can arrive over HTTP or LDAP.", "needs_human"),
            ("It overruns when built without LDAP support.", "needs_human"),
        ],
    )
    def test_with_no_fix_the_ticket_must_place_the_flaw_in_the_feature(self, disabled, description, status):
        disabled.facts["description"] = description
        assert disabled.run(READ_SPEC, no_code(cite("T1", "--disable-ldap"))).status == status

    def test_a_comment_cannot_make_a_setting_relevant(self, disabled):
        disabled.comment("This flaw is in the ldap code.")
        assert_held(disabled.run(READ_SPEC, no_code(cite("T1", "--disable-ldap"))), "it cites no")

    @pytest.mark.parametrize(
        ("tags", "status"), [("Source1: my.config", "not_affected"), ("", "needs_human")]
    )
    def test_a_configuration_counts_if_the_spec_declares_it(self, bench, tags, status):
        bench.package["preamble"], bench.package_files["my.config"] = tags, "# CONFIG_GLYPH is not set\n"
        search = call("search_package_files", query="config_glyph")
        assert bench.run(search, no_code(cite("T1", "# CONFIG_GLYPH is not set"))).status == status

    def test_a_shipped_copy_contradicts_a_setting(self, disabled):
        disabled.facts["affected_components"], disabled.sbom = ["glyph"], Sbom(NVR).add("glyph", "1.0")
        assert_held(disabled.run(READ_SPEC, no_code(cite("T1", "--disable-glyph"))), "may ship")

    def test_one_setting_does_not_clear_several_cves(self, disabled):
        disabled.facts["cves"] = [CVE, "CVE-2099-10002"]
        assert_held(disabled.run(READ_SPEC, no_code(cite("T1", "--disable-glyph"))), "specific to CVE-")

    @pytest.mark.parametrize(
        ("fields", "reason"),
        [
            ({"confidence": "low", "vex": "Vulnerable Code not Present"}, "low confidence"),
            ({"vex": None}, "no VEX justification"),
            ({"vex": "Vulnerable Code not in Execute Path"}, "code cannot check"),
        ],
    )
    def test_a_doubtful_answer(self, disabled, fields, reason):
        verdict = answer("not_affected", cite("T1", "--disable-glyph"), **fields)
        assert_held(disabled.run(READ_SPEC, verdict), reason)

    @pytest.mark.parametrize(
        ("component", "version", "status"),
        [("quill", None, "not_affected"), ("zip", "1.9", "not_affected"), ("zip", "2.1", "needs_human")],
    )
    def test_a_version_older_than_the_flaw(self, bench, component, version, status):
        bench.facts["affected_components"], bench.sbom = [component], Sbom(NVR).add("zip", version or "2.1")
        bench.analysis("  Affected: >= 2.0, < 2.4")
        assert bench.run(no_code(cite("C3"))).status == status

    @pytest.mark.parametrize(("component", "line"), [("quill", "  Bundled version: 2.1"), ("zip", "")])
    def test_the_version_of_something_else(self, bench, component, line):
        bench.facts["affected_components"] = [component]
        bench.sbom = Sbom(NVR).add("zip", "1.9", where="buildroot")
        bench.analysis(f"  Affected: >= 2.0, < 2.4\n{line}")
        assert_held(bench.run(no_code(cite("C3"))), "it cites no")

    def test_a_fix_that_applies_contradicts_the_range(self, bench):
        bench.facts["affected_components"] = ["quill"]
        bench.analysis("  Affected: >= 2.0, < 2.4")
        bench.know(bench.upstream_fix())
        assert_held(bench.run(no_code(cite("C4"))), "without the whole fix")

    @pytest.mark.parametrize(
        ("source", "refs", "status"),
        [
            ("int draw_outline(void);\n", ["T1", "T2"], "not_affected"),
            ("int draw_outline(void);\n", ["C1", "T1"], "needs_human"),
            (
                f"int draw_outline(void);\nint older_name() {{\n{FLAWED_LINE}\n}}\n",
                ["T1", "T2"],
                "needs_human",
            ),
        ],
        ids=["absent", "empty-search-and-misfit-alone", "only-renamed"],
    )
    def test_a_function_that_is_not_there(self, bench, source, refs, status):
        bench.files[GLYPH], bench.facts["description"] = source, "An overflow in read_table()."
        bench.know(bench.upstream_fix())
        evidence = [cite(ref, "int draw_outline(void);" if ref == "T2" else "") for ref in refs]
        search = call("search_package_source", query="read_table")
        assert bench.run([search, READ], no_code(*evidence)).status == status
