"""Each way in which a wrong verdict could pass, beside the honest verdict that must."""

import pytest

from cve_agent.forges.links import parse_link
from cve_agent.investigation.case import KnownFix
from tests.support.forge import Forge, sha
from tests.support.investigation import CVE, FIXED, FLAWED, FLAWED_LINE, GLYPH, NVR
from tests.support.models import answer, call, cite
from tests.support.packages import add_source, make_fix, make_patch, tarball
from tests.support.sbom import Sbom

READ = call("read_package_source", path=GLYPH)
READ_SPEC = call("read_package_file", path="quill.spec")
NO_FIX = "No upstream fix is available."
TAINT = "%autosetup -p1\nsed -i s/a/b/ "


def no_code(*evidence, **fields):
    return answer("not_affected", *evidence, vex="Vulnerable Code not Present", **fields)


def no_component(*evidence):
    return answer("not_affected", *evidence, vex="Component not Present")


def assert_held(finding, reason):
    assert finding.status == "needs_human"
    assert reason in finding.summary


@pytest.fixture
def foreign(bench):
    bench.facts["affected_components"], bench.sbom = ["tiny-uri"], Sbom(NVR)
    return bench


@pytest.fixture
def disabled(bench):
    bench.package["prep"] = "%autosetup -p1\n%build\n%configure --disable-glyph --disable-ldap"
    return bench


@pytest.fixture
def fixed(bench):
    bench.files[GLYPH] = FIXED
    return bench


class TestAnyVerdict:
    def test_unknown_reference_voids_sound_evidence_too(self, bench):
        finding = bench.run(READ, answer("needs_change", cite("T1", FLAWED_LINE), cite("T9")))
        assert_held(finding, "item 2 refers to no fact")
        assert [item.ref for item in finding.evidence] == ["T1"]

    def test_a_query_cannot_be_quoted_back(self, bench):
        search = call("search_package_source", query=f"Fixed {CVE}")
        assert_held(bench.run(search, answer("already_fixed", cite("T1", f"Fixed {CVE}"))), "not in T1")

    def test_quotes_survive_changed_indentation(self, bench):
        quote = f"prepare_table(table);\n{FLAWED_LINE}"
        assert bench.run(READ, answer("needs_change", cite("T1", quote))).status == "needs_change"

    @pytest.mark.parametrize("quote", ["", "return 0;"])
    def test_a_trivial_quote_shows_nothing(self, bench, quote):
        assert_held(bench.run(READ, answer("needs_change", cite("T1", quote))), "it cites no")

    @pytest.mark.parametrize("verdict", [no_code, lambda item: answer("already_fixed", item)])
    def test_a_real_but_irrelevant_quote_clears_nothing(self, bench, verdict):
        assert_held(bench.run(READ, verdict(cite("T1", "finish_table(table);"))), "it cites no")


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


class TestAlreadyFixed:
    def check(self, bench, url):
        bench.comment(f"See {url}")
        return bench.run(call("check_upstream_fix", url=url), answer("already_fixed", cite("T1")))

    def test_an_upstream_commit_that_names_the_cve(self, fixed):
        finding = self.check(fixed, fixed.upstream_fix(f"{CVE}: do not overrun the table"))
        assert (finding.status, finding.confidence) == ("already_fixed", "medium")

    @pytest.mark.parametrize("message", ["Tidy up", f"Partial fix for {CVE}", "Fix CVE-2099-100011"])
    def test_a_present_commit_that_is_not_the_fix(self, fixed, message):
        assert_held(self.check(fixed, fixed.upstream_fix(message)), "it cites no")
        assert fixed.model.tool_results()[0]["state"] == "present"

    def test_a_named_fix_that_upstream_followed_up(self, fixed):
        url = fixed.upstream_fix(f"Fix {CVE}")
        fixed.know(url, incomplete="upstream followed it up")
        assert_held(self.check(fixed, url), "upstream followed it up")

    def test_a_discovered_fix_is_not_proof(self, fixed):
        fixed.know(fixed.upstream_fix(), origin="discovery", incomplete="a search may miss a part")
        finding = fixed.run(answer("already_fixed", cite("C1")))
        assert (finding.status, finding.confidence) == ("already_fixed", "medium")

    def test_a_commit_that_code_set_aside(self, fixed):
        fixed.obstacle = "upstream reverted the fix"
        assert_held(self.check(fixed, fixed.upstream_fix(f"Fix {CVE}")), "it cites no")

    def test_a_strangers_repository(self, fixed, tls_server):
        stranger = Forge(tls_server, fixed.root / "stranger", name="stranger/quill")
        stranger.commit("Start", {GLYPH: FLAWED})
        assert_held(self.check(fixed, stranger.commit(f"Fix {CVE}", {GLYPH: FIXED})), "it cites no")
        assert (
            "not in the package's known upstream" in fixed.model.tool_results()[0]["not_shown_to_be_the_fix"]
        )

    def test_a_forks_commit_under_upstreams_address(self, fixed):
        fixed.forge.commit("Start", {GLYPH: FLAWED})
        assert_held(self.check(fixed, fixed.forge.fork_commit(f"Fix {CVE}", {GLYPH: FIXED})), "it cites no")
        assert "not shown to have accepted" in fixed.model.tool_results()[0]["not_shown_to_be_the_fix"]

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            (lambda b: b.package.update(prep=TAINT + GLYPH), "it cites no"),
            (lambda b: b.files.update({GLYPH: "int rewritten;\n"}), "it cites no"),
            (lambda b: b.facts.update(built_nvr="quill-0.9-1.hum1"), "the built NVR is quill-0.9-1.hum1"),
            (lambda b: b.facts.update(built_nvr=None), "the built NVR is unknown"),
            (lambda b: b.facts.update(cves=[CVE, "CVE-2099-10002"]), "specific to CVE-2099-10002"),
        ],
        ids=["tainted", "does-not-fit", "newer-spec", "no-build", "second-cve"],
    )
    def test_the_known_fix_proves_too_little(self, fixed, change, reason):
        fixed.know(fixed.upstream_fix(f"Fix {CVE}"))
        change(fixed)
        assert_held(fixed.run(answer("already_fixed", cite("C1"))), reason)

    @pytest.mark.parametrize(
        ("line", "prep", "status"),
        [
            (f"Fixed an overflow ({CVE})", "%autosetup", "already_fixed"),
            (f"Fixed an overflow ({CVE})", TAINT + "NEWS", "needs_human"),
            (f"Not yet: Fixed an overflow ({CVE})", "%autosetup", "needs_human"),
        ],
    )
    def test_release_notes_in_the_source(self, bench, line, prep, status):
        bench.files["NEWS"], bench.package["prep"] = f"{line}\n", prep
        verdict = answer("already_fixed", cite("T1", f"Fixed an overflow ({CVE})"))
        assert bench.run(call("search_package_source", query=CVE), verdict).status == status

    def test_an_uncited_fix_that_applies_contradicts_the_notes(self, bench):
        bench.files["NEWS"] = f"Fixed {CVE}\n"
        bench.know(bench.upstream_fix())
        verdict = answer("already_fixed", cite("T1", f"Fixed {CVE}"))
        assert_held(bench.run(call("read_package_source", path="NEWS"), verdict), "without the whole fix")

    @pytest.mark.parametrize(
        ("prep", "status"), [("%autosetup -p1", "already_fixed"), ("%setup", "needs_human")]
    )
    def test_a_carried_patch_must_be_applied(self, bench, prep, status):
        patch = make_patch({GLYPH: FLAWED}, {GLYPH: FIXED}, f"Fix {CVE}")
        bench.package = {"prep": prep, "patches": {"bound.patch": patch}}
        verdict = answer("already_fixed", cite("T1", f"Fix {CVE}"))
        assert bench.run(call("search_package_files", query=CVE), verdict).status == status


class TestNoUpstreamFix:
    @pytest.mark.parametrize(
        ("block", "trusted", "reason"),
        [
            (NO_FIX, False, "it cites no"),
            (f"Check whether this holds: {NO_FIX}", True, "it cites no"),
            (f"CVE-2099-20000\n{NO_FIX}", True, "it cites no"),
            (f"  Fixed in: 2.4.2\n{NO_FIX}", True, "names a fix"),
        ],
    )
    def test_the_statement_must_be_trusted_and_plain(self, bench, block, trusted, reason):
        bench.analysis(block, trusted)
        assert_held(bench.run(answer("no_upstream_fix", cite("cve_analysis_block", NO_FIX))), reason)

    @pytest.mark.parametrize(("tell", "reason"), [("know", "a fix is known"), ("comment", "a comment links")])
    def test_a_sign_of_a_fix_contradicts_it(self, bench, tell, reason):
        bench.analysis(NO_FIX)
        getattr(bench, tell)(bench.upstream_fix())
        assert_held(bench.run(answer("no_upstream_fix", cite("cve_analysis_block", NO_FIX))), reason)

    def test_ambiguous_candidates_contradict_it(self, bench):
        bench.analysis(NO_FIX)
        bench.obstacle = "the search for a fix is ambiguous"
        assert_held(
            bench.run(answer("no_upstream_fix", cite("cve_analysis_block", NO_FIX))), "named or found"
        )


class TestNeedsChange:
    def cite_commits(self, bench, *urls):
        evidence = [cite("T1", FLAWED_LINE, url=url) for url in urls]
        return bench.run(READ, answer("needs_change", *evidence))

    def test_a_shown_commit_keeps_its_branch_tag(self, bench):
        url = bench.upstream_fix()
        bench.comment(f"Fix: {url} (branch 2.4)")
        finding = self.cite_commits(bench, url)
        assert [(link.url, link.branch) for link in finding.links] == [(url, "2.4")]
        assert (finding.evidence[0].kind, finding.evidence[0].url) == ("upstream_commit", url)

    def test_a_bare_commit_id_counts_as_shown(self, bench):
        url = bench.upstream_fix()
        bench.comment(f"Fixed by {sha(url)}.")
        assert [link.url for link in self.cite_commits(bench, url).links] == [url]

    def test_an_unshown_commit_withholds_the_backport_but_not_the_verdict(self, bench):
        shown, recalled = bench.upstream_fix(), bench.forge.commit("More", {"b.c": "b"})
        bench.comment(shown)
        finding = self.cite_commits(bench, shown, recalled)
        assert (finding.status, finding.links, finding.evidence[1].url) == ("needs_change", [], None)
        assert "appears in no fact or tool result" in finding.summary

    def test_citing_part_of_the_known_fix_backports_all_of_it(self, bench):
        urls = [bench.upstream_fix(), bench.forge.commit("More", {"src/b.c": "int b;\n"})]
        bench.know(*urls)
        finding = self.cite_commits(bench, urls[1])
        assert (finding.links, finding.use_known_fix) == (
            [parse_link(u, bench.forge.settings) for u in urls],
            True,
        )

    def test_a_local_known_fix_is_used_without_being_cited(self, bench):
        bench.known = KnownFix(
            "analysis", fixes=[make_fix({GLYPH: FLAWED}, {GLYPH: FIXED}, origin="a.patch")]
        )
        assert bench.run(answer("needs_change", cite("C1"))).use_known_fix

    def test_one_fix_is_not_published_for_several_cves(self, bench):
        bench.facts["cves"] = [CVE, "CVE-2099-10002"]
        bench.know(bench.upstream_fix())
        finding = bench.run(answer("needs_change", cite("C1")))
        assert (finding.status, finding.links, finding.use_known_fix) == ("needs_change", [], False)

    def test_a_present_fix_contradicts_it(self, fixed):
        fixed.know(fixed.upstream_fix())
        finding = fixed.run(READ, answer("needs_change", cite("T1", "finish_table(table);")))
        assert_held(finding, "found an upstream fix in the packaged source")
