import random
import threading

import pytest

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.remedies.upstream.address import Remote
from cve_agent.remedies.upstream.history import History
from cve_agent.remedies.upstream.probe import ProbeFailure, probe
from cve_agent.remedies.upstream.settings import DiscoverySettings
from cve_agent.services.forges.repository import Repository
from tests.support.forge import Forge, sha
from tests.support.git import git
from tests.support.server import Reply

CVE = "CVE-2026-1000"


@pytest.fixture
def forge(tls_server, tmp_path):
    forge = Forge(tls_server, tmp_path / "upstream")
    forge.base = sha(forge.commit("Start", {"a.c": "one\n", "b.c": "one\n"}))
    git(forge.path, "tag", "-a", "-m", "1.0", "v1.0")
    forge.fix = forge.commit(f"Check length ({CVE})", {"a.c": "two\n"})
    return forge


def run(forge, limits=None, url=None, **arguments):
    settings = DiscoverySettings(**limits or {})
    return probe(url or forge.url, CVE, forges=forge.settings, settings=settings, **arguments)


def test_without_a_base_it_lists_candidates_and_advisories(forge):
    quiet = forge.commit("Tidy", {"b.c": "two\n"})
    forge.commit(f"Fix {CVE}1", {"advisories/SA-1": f"CVE-Id: {CVE}\nFix-Commit: {sha(quiet)}\n"})
    result = run(forge)
    assert [(c.url, c.source, c.changed_paths, c.claims_fix) for c in result.candidates] == [
        (forge.fix, "history", ["a.c"], True),
        (quiet, "advisory", ["b.c"], False),
    ]
    assert {(c.ancestor_of_base, c.applies_to_base) for c in result.candidates} == {(None, None)}
    assert [excerpt.path for excerpt in result.advisories] == ["advisories/SA-1"]
    assert (result.base_commit_resolved, result.history_truncated) == (None, False)


def test_with_a_base_it_checks_ancestry_and_fit(forge):
    later = sha(forge.commit("Later", {"b.c": "two\n"}))
    for base, expected in [(forge.base, (False, True)), ("v1.0", (False, True)), (later, (True, False))]:
        [candidate] = run(forge, base_commit=base, fix_commit=sha(forge.fix)[:8]).candidates
        assert (candidate.ancestor_of_base, candidate.applies_to_base) == expected


def test_unknown_commits_stay_unresolved(forge):
    stranger = sha(forge.fork_commit("Backdoor", {"b.c": "evil\n"}))
    for missing in ("f" * 40, stranger[:10]):
        result = run(forge, fix_commit=missing, base_commit=missing)
        assert [candidate.resolved for candidate in result.candidates] == [False, True]
        assert (result.base_commit_resolved, result.candidates[1].applies_to_base) == (False, None)
    assert [c.on_a_branch for c in run(forge, fix_commit=stranger).candidates] == [False, True]


def test_a_cut_off_history_does_not_deny_ancestry(forge):
    tip = [forge.commit("More", {"b.c": f"{n}\n"}) for n in range(4)][-1]
    result = run(forge, {"history_depth": 2}, fix_commit=sha(forge.fix), base_commit=sha(tip))
    assert (result.history_truncated, result.candidates[0].ancestor_of_base) == (True, None)


def test_a_redirect_or_missing_repository_is_refused(forge):
    forge.server.fail("info/refs", Reply(302, "", {"Location": f"{forge.url}.git/info/refs?moved"}))
    with pytest.raises(Unsupported, match="302"):
        run(forge)
    assert not forge.server.seen("moved")
    with pytest.raises(Unsupported, match="not found"):
        run(forge, url=f"{forge.url}-absent")


def test_a_network_failure_keeps_the_partial_result(forge):
    def down_for_blobs(request):
        return Reply(503) if blob.encode() in request.body else forge.server.answer(request)

    other = forge.commit(f"Check width ({CVE})", {"b.c": "wide\n"})
    blob = git(forge.path, "rev-parse", f"{sha(forge.fix)}:a.c").decode().strip()
    forge.server.fail("upload-pack", *[down_for_blobs] * 50)
    with pytest.raises(ProbeFailure) as raised:
        run(forge, base_commit=forge.base)
    assert raised.value.retryable
    assert [candidate.url for candidate in raised.value.partial.candidates] == [other]


def test_time_and_disk_are_bounded(forge):
    forge.commit(random.Random(1).randbytes(50_000).hex())
    with pytest.raises(Unsupported, match="history_mib"):
        run(forge, {"history_mib": 0.05})
    released = threading.Event()
    forge.server.fail("upload-pack", lambda _: released.wait(30) and Reply(503))
    with pytest.raises(Unsupported, match="history_seconds"):
        run(forge, {"history_seconds": 0.5})
    released.set()


def test_git_connects_to_the_pinned_address(forge, tmp_path):
    port = forge.server.host.partition(":")[2]
    repository = Repository(url=f"https://localhost:{port}/{forge.name}", forge="github")

    def fetch(address):
        (folder := tmp_path / address).mkdir()
        History(folder, Remote(repository, f"localhost:{port}:{address}"), DiscoverySettings()).fetch()

    fetch("127.0.0.1")
    # An unparsable pin stops curl before it connects, which shows that git passes the pin on.
    with pytest.raises(CollectionError, match="RESOLVE"):
        fetch("nowhere")
