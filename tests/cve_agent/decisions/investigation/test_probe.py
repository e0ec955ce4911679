import pytest

from cve_agent.decisions.investigation.question import InvestigationAborted
from tests.support.forge import Forge, sha
from tests.support.investigation import CVE, FIXED, FLAWED, FLAWED_LINE, GLYPH, NVR
from tests.support.models import answer, call, cite
from tests.support.npm import Npm
from tests.support.sbom import Sbom
from tests.support.server import Reply

NO_FIX = "No fix is available."


def probe(url, **arguments):
    return call("probe_upstream", url=url, **arguments)


def test_a_found_commit_can_be_backported_and_the_probe_runs_once(scenario):
    url = scenario.upstream_fix(f"Fix {CVE}")
    calls = [probe(scenario.forge.url), probe(scenario.forge.url), call("read_package_source", path=GLYPH)]
    finding = scenario.run(calls, answer("needs_change", cite("T3", FLAWED_LINE), cite("T1", url=url)))
    assert [link.url for link in finding.links] == [url]
    assert scenario.model.tool_results()[1]["retryable"] is False


def test_an_unresolved_commit_is_partial_and_no_evidence(scenario):
    scenario.upstream_fix()
    calls = [probe(scenario.forge.url, fix_commit="a" * 40), call("read_package_source", path=GLYPH)]
    verdict = answer("needs_change", cite("T2", FLAWED_LINE, url=scenario.forge.link("a" * 40)))
    finding = scenario.run(calls, verdict)
    assert (finding.links, finding.records[0].outcome) == ((), "partial")


@pytest.mark.parametrize(
    "template",
    ["http://{host}/a/b", "https://user:word@{host}/a/b", "https://localhost:{port}/a/b", "file:///a/b"],
)
def test_a_refused_address_is_never_contacted(scenario, tls_server, template):
    url = template.format(host=tls_server.host, port=tls_server.host.partition(":")[2])
    (result,) = scenario.results(probe(url))
    assert result["retryable"] is False
    assert tls_server.requests == []


def test_a_network_failure_aborts(scenario, tls_server):
    scenario.upstream_fix()
    tls_server.fail("info/refs", *[Reply(503)] * 5)
    with pytest.raises(InvestigationAborted) as caught:
        scenario.results(probe(scenario.forge.url))
    assert (caught.value.retryable, caught.value.usage.calls) == (True, 1)
    assert [(record.step, record.outcome) for record in caught.value.records] == [
        ("probe_upstream", "failure")
    ]


@pytest.mark.parametrize(
    ("name", "files", "message", "status"),
    [
        ("acme", {f"advisories/{CVE}.md": f"# {CVE}\n\n{NO_FIX}\n"}, "Start", "no_upstream_fix"),
        ("stranger", {f"advisories/{CVE}.md": f"# {CVE}\n\n{NO_FIX}\n"}, "Start", "needs_human"),
        (
            "acme",
            {"SECURITY.md": f"# {CVE}\n\nSee 2.0.\n\n# CVE-2099-20000\n\n{NO_FIX}\n"},
            "Start",
            "needs_human",
        ),
        (
            "acme",
            {f"advisories/{CVE}.md": f"# {CVE}\n\n{NO_FIX}\n", GLYPH: FIXED},
            f"Fix {CVE}",
            "needs_human",
        ),
    ],
    ids=["upstream", "stranger", "neighbour", "since-fixed"],
)
def test_only_upstreams_own_advisory_shows_that_no_fix_exists(
    scenario, tls_server, name, files, message, status
):
    forge = (
        scenario.forge if name == "acme" else Forge(tls_server, scenario.root / name, name=f"{name}/quill")
    )
    forge.commit("Begin", {GLYPH: FLAWED})
    forge.commit(message, files)
    finding = scenario.run(probe(forge.url), answer("no_upstream_fix", cite("T1", NO_FIX)))
    assert finding.status == status
    assert finding.evidence


def test_an_empty_probe_does_not_show_that_no_fix_exists(scenario):
    scenario.upstream_fix()
    finding = scenario.run(
        probe(scenario.forge.url), answer("no_upstream_fix", cite("T1", '"candidates": []'))
    )
    assert (finding.status, finding.records[0].outcome) == ("needs_human", "empty")


@pytest.mark.parametrize(("shipped", "is_proposed"), [("2.0.0", True), ("1.0.0", False)])
def test_ancestry_counts_only_for_the_release_that_ships(scenario, server, tls_server, shipped, is_proposed):
    forge, registry = Forge(tls_server, scenario.root / "uri", name="web/tiny-uri"), Npm(server)
    forge.commit("Start", {"index.js": FLAWED})
    forge.commit(f"Fix {CVE}", {"index.js": FIXED})
    head = sha(forge.commit("Prepare 2.0.0", {"version": "2"}))
    registry.publish("tiny-uri", "2.0.0", gitHead=head, repository=f"git+{forge.url}.git")
    scenario.settings["investigation"] = {"npm_registry": registry.url}
    scenario.ticket["affected_components"], scenario.sbom = ["tiny-uri"], Sbom(NVR).add("tiny-uri", shipped)
    calls = [call("lookup_npm_release", name="tiny-uri", version="2.0.0"), probe(forge.url, base_commit=head)]
    assert bool(scenario.run(calls, answer("already_fixed", cite("T2"))).proposal) == is_proposed
    assert scenario.model.tool_results()[1]["candidates"][0]["ancestor_of_base"] is True
