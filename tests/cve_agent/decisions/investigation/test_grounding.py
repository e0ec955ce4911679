"""Each way in which a wrong verdict could pass, beside the honest verdict that must."""

import pytest

from cve_agent.decisions.investigation.case import KnownFix
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.links import parse_link
from tests.support.forge import Forge, sha
from tests.support.investigation import (
    CVE,
    FIXED,
    FLAWED,
    FLAWED_LINE,
    GLYPH,
    READ,
    READ_SPEC,
    TAINT,
    assert_held,
    no_code,
)
from tests.support.models import answer, call, cite
from tests.support.packages import make_fix, make_patch

NO_FIX = "No upstream fix is available."
FIXED_IN_A_FEED = Advisory(source="osv", id=CVE, affected=[{"ranges": [{"fixed": "1.2"}]}])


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
        fixed.know(
            fixed.upstream_fix(f"Fix {CVE}"), origin="discovery", incomplete="a search may miss a part"
        )
        finding = fixed.run(answer("already_fixed", cite("C1")))
        assert (finding.status, finding.confidence) == ("already_fixed", "medium")

    def test_a_discovered_commit_may_be_the_one_that_brought_the_flaw(self, fixed):
        fixed.know(fixed.upstream_fix("Copy the table"), origin="discovery")
        assert_held(fixed.run(answer("already_fixed", cite("C1"))), "it cites no")

    @pytest.mark.parametrize("discovered", [True, False])
    def test_a_commit_that_upstream_had_to_complete(self, fixed, discovered):
        url = fixed.upstream_fix(f"Fix {CVE}")
        fixed.forge.commit(f"Bound the other copy\n\nMissed in {sha(url)}.", {"src/b.c": "int b;\n"})
        if discovered:
            fixed.know(url, origin="discovery", incomplete="a search may miss a part")
        assert_held(self.check(fixed, url), "Bound the other copy")

    @pytest.mark.parametrize(("is_copy", "status"), [(True, "already_fixed"), (False, "needs_human")])
    def test_only_a_copy_stands_in_for_the_known_fix(self, fixed, is_copy, status):
        start = fixed.forge.commit("Start", {GLYPH: FLAWED, "src/new.c": "int unbounded;\n"})
        fixed.know(known := fixed.forge.commit("Bound it", {"src/new.c": "int bounded;\n"}))
        fixed.forge.switch("1.0", start)
        origin = f"(cherry picked from commit {sha(known)})" if is_copy else ""
        assert (
            self.check(fixed, fixed.forge.commit(f"Fix {CVE}\n\n{origin}", {GLYPH: FIXED})).status == status
        )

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

    @pytest.mark.parametrize(
        ("name", "status"), [(f"{CVE}.patch", "already_fixed"), (f"{CVE}-pre1.patch", "needs_human")]
    )
    @pytest.mark.parametrize("look", [READ_SPEC, call("list_package_files")])
    def test_a_carried_patch_may_be_cited_by_its_name(self, bench, look, name, status):
        bench.package["patches"] = {name: make_patch({GLYPH: FLAWED}, {GLYPH: FIXED})}
        assert bench.run(look, answer("already_fixed", cite("T1", name))).status == status

    @pytest.mark.parametrize(
        ("comment", "status"),
        [
            (f"# {CVE}", "already_fixed"),
            (f"# Fixes {CVE}", "already_fixed"),
            (f"# Groundwork for {CVE}", "needs_human"),
        ],
    )
    def test_or_by_the_comment_above_its_tag(self, bench, comment, status):
        bench.package["preamble"] = f"{comment}\nPatch1: bound.patch"
        bench.package_files["bound.patch"] = make_patch({GLYPH: FLAWED}, {GLYPH: FIXED}).decode()
        assert bench.run(READ_SPEC, answer("already_fixed", cite("T1", comment))).status == status

    @pytest.mark.parametrize(
        ("second", "prep", "reason"),
        [
            (f"{CVE}-2.patch", "%setup\n%patch -P 1 -p1", "does not apply it"),
            (f"revert-{CVE}.patch", "%autosetup -p1", "reverts a change"),
        ],
    )
    def test_another_patch_shows_that_the_fix_is_not_whole(self, bench, second, prep, reason):
        bench.package = {"preamble": f"Patch1: {CVE}.patch\nPatch2: {second}", "prep": prep}
        bench.package_files[f"{CVE}.patch"] = make_patch({GLYPH: FLAWED}, {GLYPH: FIXED}).decode()
        bench.package_files[second] = make_patch({GLYPH: FIXED}, {GLYPH: FLAWED}).decode()
        assert_held(bench.run(READ_SPEC, answer("already_fixed", cite("T1", f"Patch1: {CVE}.patch"))), reason)

    @pytest.mark.parametrize(("fixed_in", "status"), [("1.0.2", "needs_human"), ("2.0.1", "already_fixed")])
    def test_release_notes_lose_to_a_later_fix_on_the_same_line(self, bench, fixed_in, status):
        bench.files["NEWS"] = f"Fixed {CVE}\n"
        bench.analysis(f"  Fixed in: {fixed_in}")
        verdict = answer("already_fixed", cite("T1", f"Fixed {CVE}"))
        assert bench.run(call("read_package_source", path="NEWS"), verdict).status == status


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

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            (lambda b: b.facts.update(labels=["upstream-fix-available"]), "is labelled"),
            (lambda b: b.facts.update(description="quill before 1.2 overruns."), "the description speaks"),
            (lambda b: b.facts.update(description=b.upstream_fix()), "the description links"),
            (lambda b: b.comment("This was fixed in version 1.2 today."), "a comment speaks"),
            (lambda b: b.analysis(f"  Affected: < 1.2\n{NO_FIX}"), "names a fix"),
            (lambda b: b.advisories.append(FIXED_IN_A_FEED), "a public record"),
        ],
        ids=["label", "version-in-description", "link-in-description", "comment", "range-that-ends", "feed"],
    )
    def test_the_rest_of_the_ticket_contradicts_it(self, bench, change, reason):
        bench.analysis(NO_FIX)
        change(bench)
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
