"""Each way in which a wrong answer could stand, beside the honest answer that must."""

from typing import get_args

import pytest

from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.investigation.question import InvestigationAborted
from cve_agent.decisions.vetting import NoFix
from cve_agent.result import VexJustification
from cve_agent.services.feeds.advisory import Advisory
from tests.support.forge import Forge, sha
from tests.support.investigation import (
    CVE,
    FIXED,
    FLAWED,
    FLAWED_LINE,
    GLYPH,
    NVR,
    READ,
    READ_SPEC,
    TAINT,
    assert_held,
    assert_proposed,
    no_code,
    no_component,
)
from tests.support.models import answer, call, cite
from tests.support.packages import make_patch
from tests.support.sbom import Sbom
from tests.support.server import Reply

NO_FIX = "No upstream fix is available."
FIXED_IN_A_FEED = Advisory(source="osv", id=CVE, affected=[{"ranges": [{"fixed": "1.2"}]}])
NOTE = f"Fixed an overflow ({CVE})"
READ_NEWS = call("read_package_source", path="NEWS")
BY_THE_NOTE = answer("already_fixed", cite("T1", NOTE))
FLAG = "%global options --disable-glyphs"
UNFIXED = "without the whole fix"


@pytest.fixture
def fixed(scenario):
    scenario.files[GLYPH] = FIXED
    return scenario


@pytest.fixture
def noted(scenario):
    scenario.files["NEWS"] = f"{NOTE}\n"
    return scenario


class TestCitations:
    def test_an_unknown_reference_voids_sound_evidence_too(self, scenario):
        finding = scenario.run(READ, answer("needs_change", cite("T1", FLAWED_LINE), cite("T9")))
        assert_held(finding, "item 2 refers to no fact")
        assert [item.ref for item in finding.evidence] == ["T1"]

    def test_a_query_cannot_be_quoted_back(self, scenario):
        assert_held(scenario.run(call("search_package_source", query=NOTE), BY_THE_NOTE), "not in T1")

    @pytest.mark.parametrize("line_end", ["\n", "\\n"])
    def test_quotes_survive_changed_indentation_and_escapes(self, scenario, line_end):
        quote = f"prepare_table(table);{line_end}{FLAWED_LINE}"
        assert scenario.run(READ, answer("needs_change", cite("T1", quote))).status == "needs_change"

    @pytest.mark.parametrize("status", ["needs_change", "already_fixed"])
    @pytest.mark.parametrize("quote", ["", "return 0;", '"truncated": false', NVR])
    def test_a_scrap_or_a_results_frame_shows_nothing(self, scenario, status, quote):
        assert_held(scenario.run(READ, answer(status, cite("T1", quote))), "it cites no")

    @pytest.mark.parametrize(
        "look",
        [
            call("search_package_source", query="parse_glyph"),
            call("search_sbom", query="tiny-uri"),
            call("read_package_source", path="src/absent.c"),
        ],
    )
    def test_finding_nothing_shows_nothing(self, scenario, look):
        scenario.sbom = Sbom(NVR).add("tiny-uri", "1.0.0", where="source")
        assert_held(scenario.run(look, no_code(cite("T1"))), "it cites no")

    def test_a_tainted_file_shows_nothing(self, noted):
        noted.package["prep"] = TAINT + "NEWS"
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), "it cites no")

    @pytest.mark.parametrize(("trusted", "is_proposed"), [(True, True), (False, False)])
    def test_only_a_trusted_analysis_counts(self, scenario, trusted, is_proposed):
        scenario.analysis("Only Windows builds are affected.", trusted)
        finding = scenario.run(no_code(cite("cve_analysis_block", "Only Windows builds are affected.")))
        assert bool(finding.proposal) == is_proposed


class TestAnyProposal:
    @pytest.mark.parametrize("line", [NOTE, f"A fix for {CVE} is planned for the next release."])
    def test_no_wording_makes_it_a_verdict(self, scenario, line):
        scenario.files["NEWS"] = f"{line}\n"
        finding = scenario.run(READ_NEWS, answer("already_fixed", cite("T1", line)))
        assert_proposed(finding, "already_fixed")
        assert finding.confidence == "medium" and finding.evidence[0].quote == line

    def test_low_confidence(self, noted):
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE | {"confidence": "low"}), "low confidence")

    @pytest.mark.parametrize("clear", [BY_THE_NOTE, no_code(cite("T1", NOTE))])
    def test_packaging_that_was_not_built(self, noted, clear):
        noted.match = BuildMatch("mismatch", "a patch is newer than the build")
        assert_held(noted.run(READ_NEWS, clear), "newer than the build")

    def test_a_ticket_for_more_than_this_tree(self, noted):
        noted.ticket["summary"] += " [fedora-all]"
        noted.settings["streams"] = ["fedora-44"]
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), "the ticket is for fedora-all")

    def test_every_cve_of_the_ticket_needs_a_quote(self, noted):
        noted.ticket["summary"] = f"{CVE} CVE-2099-10002 quill: Overflows"
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), "specific to CVE-2099-10002")


class TestAlreadyFixed:
    def check(self, scenario, url):
        scenario.comment(f"See {url}")
        return scenario.run(call("check_upstream_fix", url=url), answer("already_fixed", cite("T1")))

    def test_an_upstream_commit_that_names_the_cve(self, fixed):
        assert_proposed(self.check(fixed, fixed.upstream_fix(f"{CVE}: bound the table")), "already_fixed")

    @pytest.mark.parametrize("message", ["Tidy up", f"Partial fix for {CVE}", "Fix CVE-2099-100011"])
    def test_a_present_commit_that_is_not_the_fix(self, fixed, message):
        assert_held(self.check(fixed, fixed.upstream_fix(message)), "it cites no")
        assert fixed.model.tool_results()[0]["state"] == "present"

    def test_a_discovered_commit_may_be_the_one_that_brought_the_flaw(self, fixed):
        fixed.know(fixed.upstream_fix("Copy the table"), voucher="discovery")
        assert_held(fixed.run(answer("already_fixed", cite("C1"))), "it cites no")

    @pytest.mark.parametrize("is_known", [True, False])
    @pytest.mark.parametrize(
        ("later", "reason"),
        [("Bound the other copy", "followed the fix up"), ("Revert it", "reverted the fix")],
    )
    def test_a_commit_that_upstream_came_back_to(self, fixed, is_known, later, reason):
        url = fixed.upstream_fix(f"Fix {CVE}")
        fixed.forge.commit(f"{later}\n\nSee {sha(url)}.", {"src/b.c": "int b;\n"})
        if is_known:
            fixed.files["NEWS"] = NOTE
            fixed.know(url, voucher="discovery")
        assert_held(fixed.run(READ_NEWS, BY_THE_NOTE) if is_known else self.check(fixed, url), reason)

    @pytest.mark.parametrize("is_known", [True, False])
    @pytest.mark.parametrize("status", [403, 503])
    def test_a_search_for_follow_ups_that_did_not_finish(self, fixed, tls_server, is_known, status):
        url = fixed.upstream_fix(f"Fix {CVE}")
        tls_server.fail("info/refs", *[Reply(status)] * 9)
        if is_known:
            fixed.know(url, voucher="analysis")
        finding = fixed.run(answer("already_fixed", cite("C1"))) if is_known else self.check(fixed, url)
        assert_held(finding, "could not be searched")

    def test_an_outage_that_hides_whether_upstream_took_it_is_retried(self, fixed, tls_server):
        url = fixed.upstream_fix(f"Fix {CVE}")
        tls_server.fail("/api/|info/refs", *[Reply(503)] * 20)
        with pytest.raises(InvestigationAborted, match="whether upstream took") as caught:
            self.check(fixed, url)
        assert caught.value.retryable

    def test_a_strangers_commit_is_not_fetched(self, fixed, tls_server):
        stranger = Forge(tls_server, fixed.root / "stranger", name="stranger/quill")
        stranger.commit("Start", {GLYPH: FLAWED})
        assert_held(self.check(fixed, stranger.commit(f"Fix {CVE}", {GLYPH: FIXED})), "it cites no")
        assert "not in the upstream repository" in fixed.model.tool_results()[0]["error"]
        assert tls_server.requests == []

    def test_a_forks_commit_under_upstreams_address(self, fixed):
        fixed.forge.commit("Start", {GLYPH: FLAWED})
        assert_held(self.check(fixed, fixed.forge.fork_commit(f"Fix {CVE}", {GLYPH: FIXED})), "not accepted")
        assert "has not taken" in fixed.model.tool_results()[0]["not_shown_to_be_the_fix"]

    @pytest.mark.parametrize(
        "change",
        [lambda s: s.package.update(prep=TAINT + GLYPH), lambda s: s.files.update({GLYPH: "int other;\n"})],
        ids=["tainted", "does-not-fit"],
    )
    def test_an_inconclusive_check_of_the_known_fix(self, fixed, change):
        fixed.know(fixed.upstream_fix(f"Fix {CVE}"))
        change(fixed)
        assert_held(fixed.run(answer("already_fixed", cite("C1"))), "it cites no")

    def test_an_uncited_fix_that_applies(self, noted):
        noted.know(noted.upstream_fix())
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), UNFIXED)

    @pytest.mark.parametrize("second", [FIXED, "int rewritten;\n"], ids=["present", "does-not-fit"])
    def test_a_fix_of_which_one_part_still_applies(self, noted, second):
        noted.forge.commit("Start", {GLYPH: FLAWED, "src/font.c": FLAWED})
        noted.know(noted.forge.commit("Bound both", {GLYPH: FIXED, "src/font.c": FIXED}))
        noted.files["src/font.c"] = second
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), UNFIXED)

    def test_a_second_copy_without_the_fix(self, fixed):
        fixed.files["extern/glyph.c"] = FLAWED
        fixed.know(fixed.upstream_fix(f"Fix {CVE}"), voucher="discovery")
        assert_held(fixed.run(answer("already_fixed", cite("C1"))), "extern/glyph.c has the code")

    def test_several_versions_of_the_component(self, noted):
        noted.ticket["affected_components"] = ["tiny-uri"]
        noted.sbom = Sbom(NVR).add("tiny-uri", "1.0.0").add("tiny-uri", "2.0.0")
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), "several versions of tiny-uri")

    def test_release_notes_lose_to_a_fix_in_a_later_version(self, noted):
        noted.analysis("Fixed in: 1.0.2")
        assert_held(noted.run(READ_NEWS, BY_THE_NOTE), "puts the fix in 1.0.2")


@pytest.mark.parametrize(
    ("comment", "name", "subject"),
    [
        ("", f"{CVE}.patch", "Bound it"),
        (f"# {CVE}", "bound.patch", "Bound it"),
        ("", "bound.patch", f"Fix {CVE}"),
    ],
    ids=["name", "comment", "message"],
)
class TestCarriedPatch:
    @pytest.fixture
    def propose(self, scenario, comment, name, subject):
        scenario.analysis("Fixed in: 1.0.2")
        scenario.package["preamble"] = f"{comment}\nPatch1: {name}"
        scenario.package_files[name] = make_patch({GLYPH: FLAWED}, {GLYPH: FIXED}, subject).decode()
        return lambda: scenario.run(READ_SPEC, answer("already_fixed", cite("T1", f"Patch1: {name}")))

    def test_it_outweighs_a_later_fixed_version(self, propose):
        assert_proposed(propose(), "already_fixed")

    def test_it_is_not_applied(self, scenario, propose):
        scenario.package["prep"] = "%setup"
        assert_held(propose(), UNFIXED)

    def test_a_later_patch_undoes_it(self, scenario, propose):
        scenario.package["preamble"] += "\nPatch2: long-tables.patch"
        scenario.package_files["long-tables.patch"] = make_patch({GLYPH: FIXED}, {GLYPH: FLAWED}).decode()
        assert_held(propose(), UNFIXED)


class TestNotAffected:
    def test_it_needs_a_justification(self, scenario):
        assert_held(
            scenario.run(READ, answer("not_affected", cite("T1", FLAWED_LINE))), "no VEX justification"
        )

    @pytest.mark.parametrize("justification", get_args(VexJustification))
    def test_a_fix_that_applies_contradicts_only_absence(self, scenario, justification):
        scenario.know(scenario.upstream_fix())
        finding = scenario.run(READ, answer("not_affected", cite("T1", FLAWED_LINE), vex=justification))
        if justification.endswith("not Present"):
            assert_held(finding, UNFIXED)
        else:
            assert finding.proposal.vex_justification == justification

    @pytest.mark.parametrize(
        "line",
        [FLAG, "%global options --without-glyphs", "%global edit sed -i 's/--disable-glyphs//' build.sh"],
    )
    def test_a_build_flag_is_for_a_person_who_is_told_that_the_code_is_there(self, scenario, line):
        scenario.package["preamble"] = line
        scenario.know(scenario.upstream_fix())
        finding = scenario.run(READ_SPEC, no_code(cite("T1", line)))
        assert_proposed(finding, "not_affected")
        assert "rests on how the package is built, since the source holds" in finding.proposal.reasoning
        assert_held(scenario.run(READ_SPEC, no_component(cite("T1", line))), UNFIXED)

    @pytest.mark.parametrize(
        ("component", "change", "reason"),
        [
            ("tiny-uri", lambda s: s.sbom.add("tiny-uri", "2.1.7"), "tiny-uri ships"),
            (
                "expat",
                lambda s: s.package.update(preamble=f"{FLAG}\nProvides: bundled(expat)"),
                "expat ships",
            ),
            ("quill", lambda s: None, "is the package itself"),
        ],
    )
    def test_a_component_that_ships_is_present(self, scenario, component, change, reason):
        scenario.ticket["affected_components"], scenario.sbom = [component], Sbom(NVR)
        scenario.package["preamble"] = FLAG
        change(scenario)
        assert_held(scenario.run(READ_SPEC, no_component(cite("T1", FLAG))), reason)

    def test_a_scan_that_found_traces_does_not_show_absence(self, scenario):
        scenario.ticket["affected_components"], scenario.sbom = ["tiny-uri"], Sbom(NVR)
        scenario.files["web/app.js"] = 'require("tiny-uri");\n'
        assert_held(scenario.run(no_component(cite("C1"), cite("C2"), cite("C3"))), "it cites no")

    @pytest.mark.parametrize(
        ("version", "is_proposed"),
        [("1.0", True), ("1.50", False), ("1.5", False)],
        ids=["older", "in", "decimal"],
    )
    def test_a_comparison_counts_only_if_it_found_the_version_outside(self, scenario, version, is_proposed):
        scenario.ticket["affected_components"], scenario.package["version"] = ["quill"], version
        scenario.analysis("Affected: >= 1.45, < 1.62")
        assert bool(scenario.run(no_code(cite("C2"), cite("C3"))).proposal) == is_proposed


class TestNoUpstreamFix:
    def run(self, scenario):
        return scenario.run(answer("no_upstream_fix", cite("cve_analysis_block", NO_FIX)))

    @pytest.mark.parametrize(("block", "trusted"), [(NO_FIX, False), (f"CVE-2099-20000\n{NO_FIX}", True)])
    def test_the_analysis_must_be_trusted_and_about_this_cve(self, scenario, block, trusted):
        scenario.analysis(block, trusted)
        assert_held(self.run(scenario), "it cites no")

    def test_the_package_is_no_source_for_it(self, scenario):
        scenario.files["NEWS"] = NO_FIX
        assert_held(scenario.run(READ_NEWS, answer("no_upstream_fix", cite("T1", NO_FIX))), "it cites no")

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            (lambda s: s.know(s.upstream_fix()), "is a change for the CVE"),
            (lambda s: setattr(s, "nomination", NoFix("the search is ambiguous")), "named or found"),
            (lambda s: s.comment(s.upstream_fix(), *["Any news?"] * 60), "links to a commit"),
            (lambda s: s.ticket.update(description=s.upstream_fix()), "links to a commit"),
            (lambda s: s.ticket.update(labels=["upstream-fix-available"]), "is labelled"),
            (lambda s: s.analysis(f"Fixed in: 2.4.2\n{NO_FIX}"), "names a fixed version"),
            (lambda s: s.analysis(f"Affected: < 1.2\n{NO_FIX}"), "names a fixed version"),
            (lambda s: s.advisories.append(FIXED_IN_A_FEED), "a public record"),
        ],
        ids=["known", "refused", "old-comment", "description", "label", "fixed-in", "range", "feed"],
    )
    def test_a_sign_of_a_fix_contradicts_it(self, scenario, change, reason):
        scenario.analysis(NO_FIX)
        change(scenario)
        assert_held(self.run(scenario), reason)


class TestNeedsChange:
    def cite_commits(self, scenario, *urls):
        evidence = [cite("T1", FLAWED_LINE, url=url) for url in urls]
        return scenario.run(READ, answer("needs_change", *evidence))

    def test_a_shown_commit_keeps_its_branch_tag(self, scenario):
        url = scenario.upstream_fix()
        scenario.comment(f"Fix: {url} (branch 2.4)")
        finding = self.cite_commits(scenario, url)
        assert [(link.url, link.branch) for link in finding.links] == [(url, "2.4")]
        assert (finding.evidence[0].kind, finding.evidence[0].url) == ("upstream_commit", url)

    def test_a_bare_commit_id_counts_as_shown(self, scenario):
        url = scenario.upstream_fix()
        scenario.comment(f"Fixed by {sha(url)}.")
        assert [link.url for link in self.cite_commits(scenario, url).links] == [url]

    def test_an_unshown_commit_withholds_them_all_but_not_the_verdict(self, scenario):
        shown, recalled = scenario.upstream_fix(), scenario.forge.commit("More", {"b.c": "b"})
        scenario.comment(shown)
        finding = self.cite_commits(scenario, shown, recalled)
        assert (finding.status, finding.links, finding.evidence[1].url) == ("needs_change", (), None)
        assert "appears in no fact or tool result" in finding.summary

    def test_the_check_of_the_known_fix_is_enough(self, scenario):
        scenario.know(scenario.upstream_fix())
        finding = scenario.run(answer("needs_change", cite("C1")))
        assert (finding.status, finding.links) == ("needs_change", ())
