import json

import pytest

from cve_agent.base.http import MIB
from cve_agent.base.retry import RetrySettings
from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.investigation.question import InvestigationAborted
from cve_agent.decisions.investigation.tools import text
from tests.support.investigation import FLAWED, GLYPH, NVR
from tests.support.models import call
from tests.support.npm import Npm
from tests.support.sbom import Sbom
from tests.support.server import Reply

RELEASE = call("lookup_npm_release", name="@demo/lib", version="1.0.0")


def read(path, **window):
    return call("read_package_source", path=path, **window)


def assert_final(result, reason):
    assert result["retryable"] is False
    assert reason in result["error"]


@pytest.fixture
def npm(scenario, server):
    registry = Npm(server)
    scenario.settings["investigation"] = {"npm_registry": registry.url}
    return registry


def test_a_read_reports_its_window_and_provenance(scenario):
    part, beyond, missing = scenario.results(
        read(GLYPH, start_line=3, max_lines=2), read(GLYPH, start_line=10), read("../../../etc/passwd")
    )
    assert part["content"] == "".join(FLAWED.splitlines(keepends=True)[2:4])
    assert (part["start_line"], part["end_line"], part["total_lines"], part["truncated"]) == (3, 4, 9, False)
    assert (beyond["content"], beyond["end_line"]) == ("", None)
    assert "no such file" in missing["error"]
    provenance = part["provenance"]
    assert provenance.pop("archive:quill-1.0.tar.gz").startswith("sha512:")
    assert provenance == {
        "version": "1.0",
        "release": "3.hum1",
        "ticket_nvr": NVR,
        "built_nvr_match": "unverified",
        "build_match": scenario.match.detail,
    }


@pytest.mark.parametrize(("state", "shown"), [("verified", "verified"), ("mismatch", "unverified")])
def test_results_say_whether_the_packaging_is_what_was_built(scenario, state, shown):
    scenario.match = BuildMatch(state, "what was compared")
    (result,) = scenario.results(read(GLYPH))
    assert result["provenance"]["built_nvr_match"] == shown


def test_a_package_without_a_directory_is_a_limitation(scenario):
    scenario.has_directory = False
    for result in scenario.results(read(GLYPH), call("list_package_files")):
        assert_final(result, "no directory")


def test_reads_and_patch_excerpts_share_their_budgets(scenario):
    url = scenario.upstream_fix()
    scenario.comment(url)
    scenario.files |= {"at": "é" * 12_000, "past": "x" * 12_001}
    scenario.package_files["notes"] = "x" * 11_990
    notes, check = call("read_package_file", path="notes"), call("check_upstream_fix", url=url)
    at, past, _, _, excerpt, *spent = scenario.results(
        read("at"), read("past"), notes, read("at"), check, read(GLYPH), notes
    )
    assert [(len(r["content"]), r["truncated"]) for r in (at, past)] == [(12_000, False), (12_000, True)]
    assert (len(excerpt["patch_diff"]), excerpt["patch_truncated"], excerpt["state"]) == (10, True, "applies")
    for result in spent:
        assert_final(result, "48000 characters")


def test_an_exhausted_budget_stops_the_fix_check_before_it_fetches(scenario, tls_server):
    url = scenario.upstream_fix()
    scenario.comment(url)
    scenario.package_files["notes"] = "x" * 12_000
    results = scenario.results(
        *[call("read_package_file", path="notes")] * 4, call("check_upstream_fix", url=url)
    )
    assert_final(results[4], "48000 characters")
    assert tls_server.requests == []


def test_one_fix_check_and_only_of_a_shown_commit(scenario, tls_server):
    url, unshown = scenario.upstream_fix(), scenario.forge.link("a" * 40)
    scenario.comment(url)
    refused, first, second = scenario.results(
        *(call("check_upstream_fix", url=u) for u in (unshown, url, url))
    )
    assert "no commit from the facts" in refused["error"]
    assert tls_server.seen("a" * 40) == []
    assert (first["state"], first["patch_truncated"], first["paths"]) == ("applies", False, [GLYPH])
    assert_final(second, "used up")


def test_a_dead_link_is_a_gap_and_an_outage_aborts(scenario, tls_server):
    url = scenario.upstream_fix()
    scenario.comment(url)
    tls_server.fail(r"\.patch", Reply(404), Reply(503))
    assert_final(scenario.results(call("check_upstream_fix", url=url))[0], "404")
    with pytest.raises(InvestigationAborted, match="503"):
        scenario.results(call("check_upstream_fix", url=url))


@pytest.mark.parametrize(("extra", "truncated"), [(497, False), (498, True)])
def test_listing_stops_at_500_paths(scenario, extra, truncated):
    scenario.package_files = {f"note-{number}": "" for number in range(extra)}
    (listing,) = scenario.results(call("list_package_files"))
    assert (len(listing["paths"]), listing["truncated"]) == (500, truncated)


def test_package_files_are_confined_to_the_directory(scenario):
    (scenario.root / "outside").write_text("private words")
    (scenario.root / "quill").mkdir()
    (scenario.root / "quill" / "link").symlink_to(scenario.root / "outside")
    (scenario.root / "quill" / "up").symlink_to(scenario.root)
    paths = ["../outside", str(scenario.root / "outside"), "link", "up/outside", "quill-1.0.tar.gz"]
    *reads, search = scenario.results(
        *(call("read_package_file", path=path) for path in paths),
        call("search_package_files", query="private"),
    )
    assert all("error" in result for result in reads)
    assert search["matches"] == []


@pytest.mark.parametrize(("lines", "truncated"), [(40, False), (41, True)])
@pytest.mark.parametrize("tool", ["search_package_files", "search_package_source"])
def test_searches_are_literal_and_bounded(scenario, tool, lines, truncated):
    scenario.files["notes"] = scenario.package_files["notes"] = f"aXb\n{'x' * 500} A.B\n" * lines
    (result,) = scenario.results(call(tool, query="a.b"))
    assert (len(result["matches"]), result["truncated"]) == (40, truncated)
    assert result["matches"][0] == {"path": "notes", "line": 2, "text": "x" * 49 + " A.B"}


def test_a_source_file_is_capped_at_8_mib(scenario):
    scenario.files = {"at": "x" * 8 * MIB, "past": "x" * (8 * MIB + 1)}
    at, past, search = scenario.results(read("at"), read("past"), call("search_package_source", query="y"))
    assert at["truncated"]
    assert_final(past, "larger than")
    assert (search["files_searched"], search["files_too_large"]) == (1, 1)
    assert search["blind_spot"]


def test_a_source_search_is_capped_at_48_mib(scenario):
    scenario.files = {f"big/{number}": b"x" * 8 * MIB for number in range(6)} | {"last": "y"}
    search = [call("search_package_source", query="y", path_prefix=prefix) for prefix in ("big/", None)]
    at, past = scenario.results(*search)
    assert (at["files_searched"], at["truncated"]) == (6, False)
    assert (past["matches"], past["truncated"]) == ([], True)


def test_a_source_search_is_capped_at_50000_members(scenario):
    scenario.package["compression"] = "zip"
    scenario.files = {f"many/{number}": "" for number in range(50_000)} | {"the-last": "needle"}
    at, past = scenario.results(
        *(call("search_package_source", query="needle", path_prefix=prefix) for prefix in ("many/", None))
    )
    assert (at["files_searched"], at["truncated"]) == (text.MAX_SCAN_MEMBERS, False)
    assert (past["matches"], past["truncated"]) == ([], True)


def test_a_spec_that_cannot_be_replayed_still_has_readable_files(scenario):
    scenario.package = {"prep": "%setup\n%if %(false)\n%patch -P1 -p1\n%endif", "patches": {"a.patch": "x"}}
    source, search, spec = scenario.results(
        read(GLYPH), call("search_package_source", query="x"), call("read_package_file", path="quill.spec")
    )
    assert_final(source, "line ")
    assert search["error"] == source["error"]
    assert "%patch -P1" in spec["content"]
    assert [record.outcome for record in scenario.finding.records] == ["limitation", "limitation", "success"]


def test_missing_sbom_and_registry_are_limitations(scenario):
    sbom, registry = scenario.results(call("search_sbom", query="zip"), RELEASE)
    assert_final(sbom, "no SBOM")
    assert_final(registry, "no npm registry is configured")


def test_package_lookups_share_three_calls(scenario, npm):
    (scenario.root / "sboms").mkdir()
    (scenario.root / "sboms" / "zip.spdx.json").write_bytes(Sbom("zip-3.0-2.hum1").add("crc", "1.2").bytes())
    (scenario.root / "builds.yaml").write_text("- nvr: zip-3.0-2.hum1\n- nvr: zip-2.9-10.hum1\n")
    npm.publish("@demo/lib", "1.0.0", gitHead="b2", repository={"url": "git+https://example.test/lib.git"})
    shipped = call("lookup_shipped_package", package="zip", component="crc")
    odd, absent = (call("lookup_shipped_package", package=name) for name in ("../zip", "absent"))
    refused, found, unknown, release, *spent = scenario.results(
        odd, shipped, absent, RELEASE, RELEASE, shipped
    )
    assert "not a package name" in refused["error"]
    hit = found["components"][0]
    assert (found["nvr"], hit["version"], hit["binary_presence"]) == ("zip-3.0-2.hum1", "1.2", "present")
    assert (unknown["nvr"], unknown["binary_presence"]) == (None, "unknown")
    assert [release[key] for key in ("published", "gitHead", "repository", "integrity")] == [
        *("2026-01-01T00:00:00.000Z", "b2", "git+https://example.test/lib.git", "sha512-AA==")
    ]
    for result in spent:
        assert_final(result, "3 package lookups")


def test_retried_lookups_spend_the_budget_once(scenario, npm, server):
    server.fail("/npm/", Reply(503), Reply(503), Reply(503))
    scenario.hook = lambda step: RetrySettings(first_delay=0).call(step.run)
    assert [result["found"] for result in scenario.results(RELEASE, RELEASE, RELEASE)] == [False] * 3


@pytest.mark.parametrize(("excess", "has_date"), [(0, True), (1, False)])
def test_npm_metadata_past_16_mib_falls_back_to_the_one_release(scenario, npm, excess, has_date):
    package = npm.publish("@demo/lib", "1.0.0", gitHead="b2")
    package["readme"] = ""
    package["readme"] = "x" * (16 * MIB + excess - len(json.dumps(package)))
    (release,) = scenario.results(RELEASE)
    assert (release["gitHead"], bool(release["published"])) == ("b2", has_date)


@pytest.mark.parametrize("key", ["registry", "@demo:registry"])
def test_the_registry_comes_from_npmrc_without_its_token(scenario, server, monkeypatch, key):
    registry = Npm(server)
    registry.publish("@demo/lib", "1.0.0")
    npmrc = f'\ufeff{key} = "{registry.url}/"\r\n; registry=https://example.test\r\n_authToken=secret\r\n'
    (scenario.root / "npmrc").write_text(npmrc, encoding="utf-8")
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(scenario.root / "npmrc"))
    assert scenario.results(RELEASE)[0]["found"]
    assert "Authorization" not in server.seen("/npm/")[0].headers
