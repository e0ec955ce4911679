from concurrent.futures import ThreadPoolExecutor

import pytest

from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.services.forges.links import find_links
from cve_agent.services.forges.trust import known_upstream
from cve_agent.settings import Settings
from tests.support.feeds import Feeds, cve_record, nvd_item, osv_record
from tests.support.forge import BOT_WALL, Forge, sha
from tests.support.git import git, serve_git
from tests.support.server import Reply

CVE = "CVE-2026-1000"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def kind():
    return "github"


@pytest.fixture
def forge(tls_server, tmp_path, kind):
    forge = Forge(tls_server, tmp_path / "upstream", kind=kind)
    forge.start = forge.commit("Start", {"a.c": "one\n", "b.c": "one\n"})
    return forge


@pytest.fixture
def feeds(server):
    return Feeds(server)


@pytest.fixture
def discovery(forge, feeds):
    def make(**section):
        sections = {
            "forges": forge.settings,
            "feeds": feeds.config,
            "discovery": {"fedora_url": feeds.server.url, "cache_minutes": 0} | section,
            "retry": {"attempts": 1},
        }
        settings = Settings.model_validate(sections)
        return Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry)

    return make


@pytest.fixture
def find(forge, discovery):
    upstream = known_upstream("quill", {"upstream_repo": forge.url}, [], forge.settings)
    return lambda version="1.2.0", **section: discovery(**section).find(CVE, upstream, version)


def urls(result):
    assert result.outcome == "found", result.reason
    return [link.url for link in result.links]


def doubt(result):
    assert (result.outcome, result.links) == ("ambiguous", [])
    return result.reason


def patches(feeds, *links, tags=("Patch",)):
    feeds.nvd = [nvd_item(CVE, references=[{"url": url, "tags": list(tags)} for url in links])]


@pytest.mark.parametrize("kind", ["github", "gitweb"])
def test_a_series_without_its_news_tests_and_release(forge, find):
    first = forge.commit(f"Check length\n\nFixes: {CVE}", {"a.c": "two\n"}, date="2026-01-03T00:00:00Z")
    second = forge.commit(f"Check width ({CVE})", {"b.c": "two\n"}, date="2026-01-02T00:00:00Z")
    forge.commit(f"Cover {CVE}", {"tests/a.c": "test\n", "NEWS": "fixed\n", "Makefile.am": "TESTS\n"})
    forge.commit(f"Release 1.2.1\n\nFixes {CVE}", {"version.h": "1.2.1\n"})
    result = find()
    assert urls(result) == [first, second]
    assert [record.outcome for record in result.records] == [*["empty"] * 3, "limitation", "success"]


def test_a_go_review_stands_for_the_commit_that_it_became(forge, find, feeds):
    trailer = "Reviewed-on: https://go-review.googlesource.com/c/kit/+/"
    forge.commit(f"Tidy\n\n{trailer}47110", {"b.c": "two\n"})
    fix = forge.commit(f"Check length\n\n{trailer}4711", {"a.c": "two\n"})
    forge.commit(f"Build on go.dev/cl/4711\n\n{trailer}4711\n{trailer}4800", {"b.c": "three\n"})

    patches(feeds, "https://go.dev/cl/4711")
    assert (urls(result := find()), result.gap) == ([fix], None)
    patches(feeds, "https://go.dev/cl/4711", "https://go.dev/cl/471")
    assert "go.dev/cl/471 cannot be fetched" in doubt(find())


def test_copies_are_one_fix_and_the_nearest_line_is_chosen(forge, find):
    copies = {"main": forge.commit(f"Check length ({CVE})", {"a.c": "two\n"})}
    for line in ("1.2", "1.4"):
        forge.switch(f"release-{line}", forge.start)
        copies[line] = forge.commit(f"[{line}] Check length\n\n{CVE}", {"a.c": f"two for {line}\n"})
    forge.switch("main")
    for version, line in [("1.2.0", "1.2"), ("1.3.1", "1.4"), ("2.0", "main")]:
        assert urls(find(version)) == [copies[line]]
    forge.switch("release-1.2")
    forge.commit(f"Another way to fix {CVE}", {"b.c": "old\n"})
    forge.switch("main")
    forge.commit(f"A third way to fix {CVE}", {"b.c": "new\n"})
    assert "no one branch" in doubt(find())


def test_a_topic_branch_counts_once_it_is_merged(forge, find):
    forge.switch("fix-1.2", forge.start)
    fix = forge.commit("Check length", {"a.c": "two\n"})
    forge.commit("Cover it", {"tests/a.c": "test\n"})
    forge.switch("attempt", forge.start)
    forge.commit(f"Try to fix {CVE}", {"a.c": "wrong\n"})
    forge.switch("main")
    assert find().outcome == "nothing"
    forge.merge("fix-1.2", f"Merge pull request #7 from acme/fix\n\n[{CVE}] Check length")
    assert urls(find()) == [fix]


def test_a_mere_mention_is_never_the_fix(forge, find):
    forge.commit(f"Harden the writer\n\nSimilar to {CVE}.", {"b.c": "two\n"})
    assert "only mentions" in doubt(find())
    forge.commit(f"Fix {CVE}", {"a.c": "two\n"})
    assert "may be part of the fix" in doubt(find())


def test_follow_ups_are_reported_and_a_revert_stops_the_fix(forge, find, discovery):
    fix = forge.commit(f"Fix {CVE}", {"a.c": "two\n"})
    uncited = forge.commit("Fix a regression", {"a.c": "three\n"}, date="2026-01-09T00:00:00Z")
    cited = forge.commit(
        f"Mend a leak\n\nSince {sha(fix)[:9]}.", {"b.c": "two\n"}, date="2026-06-01T00:00:00Z"
    )
    assert [item.url for item in find().evidence] == [fix, cited, uncited]
    revert = forge.commit(
        f"Undo\n\nThis reverts commit {sha(fix)}.", {"a.c": "one\n"}, date="2026-07-01T00:00:00Z"
    )
    assert "reverted" in doubt(find())
    for named in (fix, forge.pull(7, [fix])):
        later = discovery().follow_ups(find_links(named, forge.settings), CVE)
        assert [item.url for item in later.evidence] == [revert, cited, uncited]


@pytest.mark.parametrize("kind", ["github", "gitlab", "forgejo", "pagure"])
@pytest.mark.parametrize("way", ["fast-forward", "merge"])
def test_a_revert_of_any_part_of_a_pull_request_is_found(forge, discovery, way):
    forge.switch("topic", forge.start)
    commits = [forge.commit("First", {"a.c": "two\n"}), forge.commit("Second", {"b.c": "two\n"})]
    forge.switch("main")
    merge = forge.merge("topic") if way == "merge" else None
    git(forge.path, "merge", "-q", "--ff-only", "topic")
    links = find_links(forge.pull(7, commits, landed=merge), forge.settings)
    reverts = [
        forge.commit(
            f"Undo {n}\n\nThis reverts commit {sha(url)}.", {"c.c": f"{n}\n"}, date="2026-07-01T00:00:00Z"
        )
        for n, url in enumerate(filter(None, [*commits, merge]))
    ]
    later = discovery().follow_ups(links, CVE)
    assert [item.url for item in later.reverts] == reverts
    assert {record.outcome for record in later.records} == {"success"}


@pytest.mark.parametrize("kind", ["gitlab"])
def test_a_fast_forwarded_branch_that_merged_its_target_is_not_that_target(forge, feeds, find):
    other = forge.commit("Other work", {"b.c": "two\n"})
    forge.switch("topic", forge.start)
    commits = [forge.commit("Check length", {"a.c": "two\n"}), forge.merge("main")]
    forge.switch("main")
    git(forge.path, "merge", "-q", "--ff-only", "topic")
    patches(feeds, forge.pull(7, commits))
    assert other not in [item.url for item in find().evidence]


@pytest.mark.parametrize(
    "form", ["{home}/compare/a1a1a1a...b2b2b2b", "https://review.example.test/c/quill/+/12"]
)
def test_a_feeds_patch_that_cannot_be_fetched_is_not_dropped(forge, feeds, find, form):
    rest = form.format(home=forge.url)
    patches(feeds, forge.commit("Check length", {"a.c": "two\n"}), rest)
    assert rest in doubt(find())
    patches(feeds, forge.commit(f"Fix {CVE}", {"b.c": "two\n"}), rest)
    assert rest in find().gap


def test_a_comparison_of_releases_among_the_references_is_passed_over(forge, feeds, find):
    patches(feeds, f"{forge.url}/compare/v1.2.0...v1.2.1", tags=())
    assert find().outcome == "nothing"


@pytest.mark.parametrize("sources", [["nvd", "history"], ["nvd"]])
def test_a_feeds_patch_must_be_upstreams(forge, feeds, find, sources):
    stranger = forge.fork_commit("Backdoor", {"b.c": "evil\n"})
    elsewhere = f"https://github.com/stranger/quill/commit/{'a' * 40}"
    unmerged = forge.pull(6, [stranger], merged=False)
    patches(feeds, stranger, elsewhere, unmerged, forge.commit("Update news", {"NEWS": "fixed\n"}))
    assert find(sources=sources).outcome == "nothing"
    fix = forge.commit("Check length", {"a.c": "two\n"})
    patches(feeds, stranger, fix)
    assert urls(find(sources=sources)) == [fix]
    assert not feeds.server.seen("/osv|/cve|/rpms")
    patches(feeds, fix, tags=())
    assert "NVD lists it" in doubt(find(sources=sources))
    patches(feeds, fix, forge.link("f" * 40))
    assert "could not be checked" in doubt(find(sources=sources))


def test_a_feeds_pull_request(forge, feeds, find):
    forge.switch("topic", forge.start)
    commits = [forge.commit("First", {"a.c": "two\n"}), forge.commit("Second", {"b.c": "two\n"})]
    forge.switch("main")
    squash = forge.commit("Check length (#7)", {"a.c": "two\n", "b.c": "two\n"})
    patches(feeds, forge.pull(7, commits, landed=squash))
    assert urls(find()) == [squash]
    assert urls(find(sources=["nvd"])) == commits


def test_the_commit_that_introduced_the_flaw_is_not_its_fix(forge, feeds, find):
    culprit = forge.commit("Add a parser", {"b.c": "flawed\n"})
    git(forge.path, "tag", "v1.2.0", sha(forge.commit("Tidy", {"c.c": "\n"})))
    patches(feeds, culprit)
    assert "introduced the flaw" in doubt(find())
    fix = forge.commit("Check length", {"b.c": "sound\n"})
    patches(feeds, culprit, fix)
    assert urls(find()) == [fix]
    span = {"version": sha(culprit), "lessThan": sha(fix), "status": "affected", "versionType": "git"}
    feeds.cve_records = [cve_record(CVE, affected=[{"repo": forge.url, "versions": [span]}])]
    assert urls(find("1.1")) == [fix]


def test_a_commit_after_the_fixed_release_is_a_second_attempt(forge, feeds, find):
    git(forge.path, "tag", "v1.3", sha(forge.commit("Check", {"a.c": "two\n"}, date="2026-02-01T00:00:00Z")))
    late = forge.commit(f"Fix {CVE}", {"b.c": "two\n"}, date="2026-06-01T00:00:00Z")
    git(forge.path, "tag", "v1.4", sha(forge.commit("Tidy", {"c.c": "\n"}, date="2026-07-01T00:00:00Z")))
    feeds.osv = [osv_record(CVE, fixed="1.3")]
    assert "newer than 1.3" in doubt(find())
    feeds.osv = [osv_record(CVE, fixed="1.4")]
    assert urls(find()) == [late]


def test_a_release_commit_or_another_cves_is_not_the_fix(forge, feeds, find):
    tagged = forge.commit("Polish the parser", {"a.c": "two\n"})
    git(forge.path, "tag", "-a", "-m", "1.3", "v1.3")
    span = {"type": "GIT", "repo": forge.url, "events": [{"introduced": "0"}, {"fixed": sha(tagged)}]}
    feeds.osv = [osv_record(CVE, affected=[{"ranges": [span]}])]
    assert find().outcome == "nothing"
    patches(feeds, tagged)
    assert "release tag" in doubt(find())
    patches(feeds, forge.commit("Fix CVE-2026-2000", {"b.c": "two\n"}))
    assert "another CVE" in doubt(find())


def test_fedoras_patch_leads_to_upstreams_commit(forge, feeds, find):
    fix = forge.commit("Check length", {"a.c": "two\n"})
    spec = f"# {CVE}\nPatch1: %{{name}}-length.patch\n\n# CVE-2026-2000\nPatch2: other.patch\n"
    route = feeds.server.route
    route("GET", "/api/0/rpms/quill/git/branches", Reply(200, {"branches": ["f9", "f43", "rawhide"]}))
    route("GET", "/rpms/quill/raw/rawhide/f/quill.spec", Reply(200, "Name: quill\n"))
    route("GET", "/rpms/quill/raw/f43/f/quill.spec", Reply(200, spec))
    patch = "/rpms/quill/raw/f43/f/quill-length.patch"
    route("GET", patch, Reply(200, git(forge.path, "format-patch", "-1", "--stdout")))
    assert urls(find()) == [fix]
    feeds.server.fail(patch, Reply(200, "--- a/a.c\n+++ b/a.c\n"), BOT_WALL)
    result = find()
    assert "Fedora's patch" in doubt(result)
    assert result.evidence[-1].url.endswith(patch)
    assert [record.outcome for record in find().records if record.step == "discovery_fedora"] == ["partial"]


def test_an_outage_is_a_partial_record(forge, feeds, find):
    fix = forge.commit(f"Fix {CVE}", {"a.c": "two\n"})
    feeds.server.fail("/nvd", Reply(503))
    result = find()
    assert urls(result) == [fix]
    assert [(r.step, r.retryable) for r in result.records if r.outcome == "partial"] == [
        ("discovery_nvd", True)
    ]
    forge.server.fail("info/refs", Reply(503))
    assert (find().records[-1].outcome, urls(find())) == ("partial", [fix])


def test_tickets_share_one_fetch_and_the_cache_is_bounded(forge, find, tmp_path):
    fix = forge.commit(f"Fix {CVE}", {"a.c": "two\n"})
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: urls(find(cache_minutes=5)), range(3))) == [[fix]] * 3
    forge.server.requests.clear()
    assert urls(find(cache_minutes=5)) == [fix]
    assert forge.server.requests == []
    find(history_depth=50, cache_mib=0)
    assert len(list((tmp_path / "cache").rglob("fetched"))) == 1


@pytest.mark.parametrize("content", [None, b"", b"\xff\x00garbage"])
@pytest.mark.parametrize(
    "damaged", ["objects/pack/*.pack", "refs/remotes/**/*", "fetched", "config", "*.digest"]
)
def test_a_damaged_history_is_fetched_again(forge, find, tmp_path, damaged, content):
    fix = forge.commit(f"Fix {CVE}", {"a.c": "two\n"})
    assert urls(find(cache_minutes=5)) == [fix]
    files = [path for path in (tmp_path / "cache").glob(f"*/upstream/*/{damaged}") if path.is_file()]
    assert files
    for path in files:
        path.unlink()
        if content is not None:
            path.write_bytes(content)
    assert urls(find(cache_minutes=5)) == [fix]


def test_a_repository_over_the_limit_is_not_tried_again_at_once(forge, find):
    for _ in range(2):
        forge.server.requests.clear()
        assert find(history_mib=0.001, cache_minutes=5).records[-1].outcome == "limitation"
    assert forge.server.requests == []


@pytest.mark.parametrize("kind", ["cgit"])
def test_git_says_whether_upstream_took_a_commit_where_the_forge_cannot(forge, discovery):
    links = find_links(f"{forge.start} {forge.fork_commit('Backdoor', {'a.c': 'evil'})}", forge.settings)
    assert [discovery().taken(link).answer for link in links] == ["yes", "no"]
    assert discovery(sources=[]).taken(links[0]).answer == "unknown"


def test_a_late_label_that_the_feeds_do_not_share_is_ambiguous(forge, feeds, find):
    patches(feeds, forge.commit("Check length", {"a.c": "two\n"}))
    forge.commit(f"Fix {CVE}", {"b.c": "two\n"}, date="2026-06-01T00:00:00Z")
    assert "months apart" in doubt(find())


def test_the_unnamed_half_of_a_series_is_reported(forge, discovery):
    def reported(url):
        return [item.url for item in discovery().follow_ups(find_links(url, forge.settings), CVE).evidence]

    steps = [(f"Check length ({CVE})", {"a.c": "two\n"}), (f"Check width ({CVE})", {"b.c": "two\n"})]
    landed = [forge.commit(*step, date=f"2026-01-0{day}T00:00:00Z") for day, step in enumerate(steps, 1)]
    assert reported(landed[1]) == [landed[0]]
    forge.switch("proposal", forge.start)
    forge.commit("Unrelated", {"c.c": "\n"})
    proposed = [forge.commit(*step, date=f"2026-01-0{day}T00:00:00Z") for day, step in enumerate(steps, 1)]
    forge.switch("main")
    git(forge.path, "branch", "-D", "proposal")
    assert reported(forge.pull(7, proposed, landed=landed[1])) == []


def fedora_record(result):
    (record,) = [record for record in result.records if record.step == "discovery_fedora"]
    return record


def test_a_404_from_fedora_is_not_an_answer(feeds, find):
    assert (fedora_record(find()).outcome, fedora_record(find()).detail[:14]) == (
        "limitation",
        "could not look",
    )
    feeds.server.route("GET", "/api/0/rpms/quill/git/branches", Reply(200, {"branches": ["rawhide"]}))
    assert "has no quill.spec" in fedora_record(find()).detail
    feeds.server.route("GET", "/rpms/quill/raw/rawhide/f/quill.spec", Reply(200, "Name: quill\n"))
    assert fedora_record(find()).outcome == "empty"


def test_fedoras_patch_is_read_from_forgejo(forge, feeds, find):
    fix = forge.commit("Check length", {"a.c": "two\n"})
    pages = {"1": [{"name": "rawhide"}, {"name": "f9"}], "2": [{"name": "f43"}]}
    route = feeds.server.route
    route(
        "GET",
        "/api/v1/repos/rpms/quill/branches",
        lambda asked: Reply(200, pages.get(asked.query["page"], [])),
    )
    route("GET", "/rpms/quill/raw/branch/f43/quill.spec", Reply(200, f"Patch1: {CVE}.patch\n"))
    patch = git(forge.path, "format-patch", "-1", "--stdout")
    route("GET", f"/rpms/quill/raw/branch/f43/{CVE}.patch", Reply(200, patch))
    assert urls(find()) == [fix]


@pytest.mark.parametrize("git_path", [None, "/git/quill", "/quill\\.git"])
def test_a_cgit_history_comes_shallow_from_beside_the_page_or_else_whole(tls_server, tmp_path, git_path):
    forge = Forge(tls_server, tmp_path / "cgit", kind="cgit", name="cgit/quill")
    forge.commit("Start", {"a.c": "one\n"})
    fix = forge.commit(f"Fix {CVE}", {"a.c": "two\n"})
    if git_path:
        serve_git(tls_server, git_path, forge.path)
    settings = Settings.model_validate({"discovery": {"sources": ["history"], "cache_minutes": 0}})
    discovery = Discovery(settings.discovery, forge.settings, settings.feeds, settings.retry)
    upstream = known_upstream("quill", {"upstream_repo": forge.url}, [], forge.settings)
    assert urls(discovery.find(CVE, upstream, "1.2.0")) == [fix]
    later = forge.commit(f"Fix {CVE} in the writer too", {"a.c": "three\n"})
    assert urls(discovery.find(CVE, upstream, "1.2.0")) == [fix, later]
    assert bool(tls_server.seen("/objects/")) == (git_path is None)
    history = discovery.repository_of(upstream)
    history.fetch_blobs([f"{sha(fix)}:a.c"])
    assert history.query("cat-file", "blob", f"{sha(fix)}:a.c") == b"two\n"
