import time

import pytest

from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.retry import RetrySettings
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.links import find_links
from cve_agent.services.forges.settings import ForgeSettings
from tests.support.forge import BOT_WALL, Forge, sha
from tests.support.server import Reply

WITH_API = ["github", "gitlab", "forgejo"]
KINDS = [*WITH_API, "pagure", "cgit", "gitweb", "gitiles"]
LIMITED = Reply(403, {"message": "API rate limit exceeded"}, {"x-ratelimit-remaining": "0"})


@pytest.fixture
def kind():
    return "github"


@pytest.fixture
def forge(tls_server, tmp_path, kind):
    forge = Forge(tls_server, tmp_path / "upstream", kind=kind)
    forge.start = forge.commit("Start", {"a.c": "one\n", "b.c": "one\n"})
    return forge


@pytest.fixture
def client(forge):
    return Forges(forge.settings)


def origins(client, *links):
    return [fix.origin for fix in client.fixes(links)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_commit_and_its_files(forge, client):
    url = forge.commit("Fix", {"a.c": b"caf\xe9\r\n", "my dir/c.c": "new\n"})
    [fix] = client.fixes([url])
    assert (fix.origin, fix.commit) == (url, sha(url))
    assert b"-one\n+caf\xe9\r\n" in fix.patch
    assert fix.read_file("my dir/c.c") == b"new\n"
    assert fix.read_file("absent.c") is None
    asked = len(forge.server.requests)
    assert fix.read_file("../../other/a.c") is None
    assert len(forge.server.requests) == asked
    forge.server.fail("", BOT_WALL)
    assert fix.read_file("a.c") is None


@pytest.mark.parametrize("kind", ["github", "cgit", "gitiles"])
def test_only_a_patch_is_a_patch(forge, client):
    url = forge.commit("Fix", {"a.c": "two\n"})
    for reply, cause in [
        (BOT_WALL, "HTML page"),
        (Reply(200, ""), "sent nothing"),
        (Reply(200, "Sign in first"), "sent something"),
        (Reply(301, "", {"Location": url}), "redirect"),
        (Reply(404), "404"),
        (Reply(403), "403"),
        (Reply(200, b"x" * 3 * 2**20), "larger than the limit"),
    ]:
        forge.server.fail("", reply)
        with pytest.raises(CollectionError, match=cause) as raised:
            client.fixes([url])
        assert not raised.value.retryable


def test_another_commits_patch_is_refused(forge, client):
    first, second = forge.commit("One", {"a.c": "two\n"}), forge.commit("Two", {"b.c": "two\n"})
    forge.server.fail("", Reply(200, client.fixes([first])[0].patch))
    with pytest.raises(Unsupported):
        client.fixes([second])


def test_one_refused_link_stops_all_before_any_request(forge, client):
    with pytest.raises(Unsupported, match="not an allowed forge"):
        client.fixes([forge.start, "https://git.example.test/acme/quill/pull/1"])
    assert forge.server.requests == []


def test_rate_limits_are_retried_and_carry_their_reset(forge, client):
    forge.server.fail("", Reply(429, "", {"Retry-After": "0"}), Reply(503))
    assert Forges(forge.settings, retry=RetrySettings(first_delay=0)).fixes([forge.start])
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 900)}
    forge.server.fail("", Reply(403, "", reset))
    with pytest.raises(CollectionError, match="rate limited") as raised:
        client.fixes([forge.start])
    assert raised.value.retryable
    assert 800 < raised.value.retry_after <= 900


@pytest.mark.parametrize("kind", WITH_API)
def test_a_pull_request_gives_its_commits_oldest_first(forge, client):
    commits = [
        forge.commit(f"Step {n}", {"a.c": f"{n}\n"}, date=f"202{5 - n}-01-01T00:00:00Z") for n in range(3)
    ]
    pull = forge.pull(7, commits)
    assert origins(client, pull) == commits
    assert origins(client, commits[1], pull, commits[2][:-30]) == commits


@pytest.mark.parametrize("kind", WITH_API)
def test_paging_and_the_cap(forge, client):
    forge._commit_json = lambda ref: {"sha": ref, "parents": [{"sha": f"{int(ref, 16) - 1:040x}"}]}
    ids = [f"{n:040x}" for n in range(1, 252)]
    [full, too_long] = find_links(f"{forge.pull(1, ids[:250])} {forge.pull(2, ids)}", forge.settings)
    assert client.pull(full).commits == tuple(ids[:250])
    with pytest.raises(Unsupported, match="more than 250 commits"):
        client.pull(too_long)


@pytest.mark.parametrize("kind", [*WITH_API, "pagure"])
def test_a_pull_request_with_a_merge_gives_its_net_diff(forge, client):
    forge.commit("Unrelated", {"b.c": "unrelated\n"})
    forge.switch("topic", forge.start)
    commits = [
        forge.commit("Fix", {"a.c": "two\n"}),
        forge.merge("main"),
        forge.commit("More", {"a.c": "3\n"}),
    ]
    pull = forge.pull(7, commits)
    [fix] = client.fixes([pull])
    assert (fix.origin, fix.commit, fix.read_file("a.c")) == (pull, None, b"3\n")
    assert b"-one\n+3\n" in fix.patch
    assert b"unrelated" not in fix.patch
    assert origins(client, commits[-1], pull) == [pull]


@pytest.mark.parametrize("kind", [*WITH_API, "cgit"])
def test_a_merge_commit_gives_what_it_brought_in(forge, client, kind):
    forge.switch("topic", forge.start)
    forge.commit("Fix", {"a.c": "two\n"})
    forge.switch("main")
    merge = forge.merge("topic")
    if kind == "cgit":
        with pytest.raises(Unsupported, match="is a merge"):
            client.fixes([merge])
    else:
        [fix] = client.fixes([merge])
        assert (fix.origin, b"-one\n+two\n" in fix.patch) == (merge, True)


@pytest.mark.parametrize("kind", [*WITH_API, "pagure"])
def test_an_unmerged_pull_request_goes_to_a_person(forge, client):
    pull = forge.pull(7, [forge.fork_commit("Fix", {"a.c": "two\n"})], merged=False)
    with pytest.raises(Unsupported, match="not merged"):
        client.fixes([pull])
    assert client.taken(pull).answer == "no"


def test_a_commit_that_closes_a_pull_request_stands_for_it(forge, client):
    proposed = forge.fork_commit("Fix", {"a.c": "2\n"})
    pushed = forge.commit("Fix\n\nCloses #7", {"a.c": "two\n"})
    assert origins(client, forge.pull(7, [proposed], merged=False), pushed) == [pushed]
    with pytest.raises(Unsupported, match="not merged"):
        client.fixes([forge.pull(7, [forge.start, proposed], merged=False), pushed])


def test_a_squash_is_the_whole_pull_request_and_a_rebased_tip_is_not(forge, client):
    forge.switch("topic", forge.start)
    commits = [forge.commit("First", {"a.c": "two\n"}), forge.commit("Second", {"b.c": "two\n"})]
    forge.switch("squashed", forge.start)
    squash = forge.commit("Fix (#7)", {"a.c": "two\n", "b.c": "two\n"})
    assert origins(client, forge.pull(7, commits, landed=squash), squash) == [squash]
    forge.switch("main")
    forge.commit("First", {"a.c": "two\n"}, date="2026-02-02T00:00:00Z")
    tip = forge.commit("Second", {"b.c": "two\n"})
    assert origins(client, tip, forge.pull(8, commits, landed=tip)) == [commits[0], tip]


def test_of_two_copies_the_one_for_the_branch_is_kept(forge, client):
    original = forge.commit("Fix", {"a.c": "two\n"})
    forge.switch("2.4", forge.start)
    copy = forge.commit(f"Fix\n\n(cherry picked from commit {sha(original)})", {"a.c": "adapted\n"})
    assert origins(client, *find_links(f"{original}\n{copy} (branch 2.4)", forge.settings)) == [copy]


def test_the_same_lines_in_another_place_are_another_change(forge, client):
    forge.commit("Grow", {"a.c": "f\n" + "-\n" * 9 + "g\n"})
    first = forge.commit("Check", {"a.c": "f\ncheck\n" + "-\n" * 9 + "g\n"})
    second = forge.commit("Check", {"a.c": "f\ncheck\n" + "-\n" * 9 + "g\ncheck\n"})
    assert origins(client, second, first) == [first, second]


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_whether_upstream_took_a_commit(forge, client):
    stranger = forge.fork_commit("Backdoor", {"a.c": "evil\n"})
    forge.pull(6, [stranger], merged=False)
    squashed = forge.fork_commit("Fix", {"a.c": "two\n"})
    forge.pull(7, [squashed])
    forge.switch("2.4", forge.start)
    on_branch = forge.commit("Fix", {"b.c": "two\n"})
    forge.switch("main")
    answers = [client.taken(url).answer for url in (forge.start, on_branch, squashed, stranger)]
    assert answers == ["yes", "yes", "yes", "no"]
    forge.server.fail("/api/", LIMITED)
    assert client.taken(forge.start).answer == "unknown"


@pytest.mark.parametrize(("kind", "header"), [("github", "Authorization"), ("gitlab", "PRIVATE-TOKEN")])
def test_a_token_goes_to_its_own_hosts_api_only(forge, kind, header):
    credentials = Credentials(github_token="github-secret", gitlab_token="gitlab-secret")
    pull = forge.pull(7, [forge.commit("Fix", {"a.c": "two\n"})])
    Forges(forge.settings, credentials).fixes([pull])
    assert not any("secret" in str(request.headers) for request in forge.server.requests)
    forge.server.requests.clear()
    host = forge.server.host
    bound = ForgeSettings(hosts=forge.hosts, github_token_host=host, gitlab_token_host=host)
    Forges(bound, credentials).fixes([pull])
    for request in forge.server.requests:
        assert str(request.headers).count("secret") == request.path.startswith("/api/")
    assert forge.server.seen("/api/")[0].headers[header].endswith(f"{kind}-secret")


@pytest.fixture
def backported(forge):
    original = forge.pull(5, [forge.commit("Fix", {"a.c": "two\n"})])
    forge.switch("release-1.2", forge.start)
    commits = [forge.commit("Fix", {"a.c": "old two\n"}), forge.commit("Mend", {"b.c": "old two\n"})]
    forge.pull(7, commits, title="[1.2] Fix overflow (GH-5)", base="release-1.2")
    forge.pull(8, commits[:1], title="[1.20] Fix overflow (#5)", base="release-1.20")
    forge.pull(9, commits[:1], title="Update to 2.5 (other/project#5, #55)", base="release-1.2")
    return find_links(original, forge.settings)


def test_the_backport_for_the_shipped_line(forge, client, backported):
    lookup = client.backport_pull(backported, "1.2.3")
    assert (lookup.fix.origin, lookup.record.outcome) == (f"{forge.url}/pull/7", "success")
    assert lookup.fix.patch.count(b"+old two") == 2
    assert client.backport_pull(backported, "1.3.0").record.outcome == "empty"
    assert client.backport_pull(backported + find_links(forge.start, forge.settings), "1.2.3").fix is None


def test_a_doubtful_backport_lookup_gives_no_fix(forge, client, backported):
    forge.server.fail(
        "/search/", LIMITED, Reply(200, {"total_count": 0, "incomplete_results": True, "items": []})
    )
    forge.pull(10, [forge.start], title='Revert "Fix overflow (#5)"', base="release-1.2")
    for cause in ("rate limited", "incomplete", "#7, #10"):
        lookup = client.backport_pull(backported, "1.2.3")
        assert (lookup.fix, lookup.record.outcome) == (None, "limitation")
        assert cause in lookup.record.detail
