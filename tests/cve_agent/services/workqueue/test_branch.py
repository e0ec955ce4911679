"""The real git says what the sink has done."""

import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.result import FileAction
from cve_agent.services.branches import locks
from cve_agent.services.packaging.interface import PackageChanged
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.workqueue.branch import BranchSink, withdraw_ticket
from cve_agent.services.workqueue.item import WorkItem
from tests.support.faults import was_ended
from tests.support.git import commit, every_file, git, said

SPEC, PATCH, METADATA = "rpms/q/q.spec", "rpms/q/a.patch", "metadata/q.json"
BRANCH, AUTHOR = "agent/cve/HUM-1", "Zoë Packager <zoe@example.test>"
DESCRIPTION = 'A "quoted" \\ line; # no comment\n[core]\n\tbare = true \\\n'


@pytest.fixture
def root(tmp_path):
    files = {SPEC: "Name: q\nPatch: %{name}-old.patch\n", "rpms/q/sources": "pins\n", METADATA: "{}\n"}
    commit(tmp_path / "repo", "Add q", files | {"README": "text\n"})
    return tmp_path / "repo"


def sink(root, base="main", packages=None):
    packaging = LocalPackaging(packages or root, PackagingSettings())
    return BranchSink(root_of=lambda package: root, packaging=packaging, base=base, author=AUTHOR)


def item(patch="patch", branch=BRANCH, **fields):
    actions = [FileAction.of("create", PATCH, patch.encode()), FileAction.of("update", SPEC, b"fixed\n")]
    return WorkItem(
        package="q",
        project="rpms",
        target_branch="main",
        change_kind="cve-fix",
        source_branch=branch,
        idempotency_key=f"cve-agent/{patch}",
        commit_message="Fix q\n",
        mr_title="Title",
        mr_description=DESCRIPTION,
        tickets=["HUM-1"],
        **{"file_actions": actions} | fields,
    )


def test_an_item_is_one_commit_on_the_base_and_nothing_of_the_users_changes(root):
    git(root, "switch", "-qc", "mine")
    commit(root, "Mine", {"README": "mine\n"})
    (root / "staged").write_text("staged")
    git(root, "add", "staged")
    (root / "rpms/q/q-1.tar.gz").write_text("archive")
    with (root / ".git/config").open("a") as config:
        config.write("# my comment")
    before = every_file(root)

    assert not sink(root).holds(item())
    assert [sink(root).submit(item()), sink(root).submit(item())] == [True, False]

    after = every_file(root)
    assert [name for name in before if after[name] != before[name]] == [".git/config"]
    assert after[".git/config"].startswith(before[".git/config"])
    assert said(root, "log", "--format=%an <%ae> %s", f"main..{BRANCH}") == f"{AUTHOR} Fix q"
    assert said(root, "diff", "--name-status", "main", BRANCH) == f"A\t{PATCH}\nM\t{SPEC}"
    assert said(root, "config", f"branch.{BRANCH}.description") == f"Title\n\n{DESCRIPTION}"
    assert (said(root, "fsck", "--strict"), sink(root).holds(item())) == ("", True)


def test_a_changed_item_replaces_the_agents_commit_but_not_a_persons_description(root):
    sink(root).submit(item())
    git(root, "config", f"branch.{BRANCH}.description", "Mine")
    git(root, "gc", "-q")

    assert sink(root).submit(item("second"))

    assert said(root, "rev-list", "--count", f"main..{BRANCH}") == "1"
    assert [said(root, "show", f"{BRANCH}@{{{age}}}:{PATCH}") for age in (0, 1)] == ["second", "patch"]
    assert said(root, "config", "--get-all", f"branch.{BRANCH}.description") == "Mine"
    assert not sink(root).holds(item())


@pytest.mark.parametrize("how", [[], ["--amend"]])
def test_a_persons_commit_is_never_replaced(root, how):
    sink(root).submit(item())
    git(root, "switch", "-q", BRANCH)
    git(root, "commit", "-qm", "Mine", "--allow-empty", *how)
    git(root, "switch", "-q", "main")

    assert not sink(root).submit(item())
    with pytest.raises(CollectionError, match="a commit that the agent did not make"):
        sink(root).submit(item("second"))
    assert said(root, "log", "-1", "--format=%s", BRANCH) == "Mine"

    git(root, "branch", "-m", BRANCH, "mine")
    assert sink(root).submit(item("second"))


@pytest.mark.parametrize("is_rebased", [False, True])
def test_a_branch_that_is_checked_out_is_not_moved(root, tmp_path, is_rebased):
    sink(root).submit(item())
    git(root, "worktree", "add", "-q", tmp_path / "linked", BRANCH)
    if is_rebased:
        git(tmp_path / "linked", "rebase", "-i", "main", GIT_SEQUENCE_EDITOR="sed -i s/^pick/edit/")

    with pytest.raises(CollectionError, match="is checked out"):
        sink(root).submit(item("second"))


@pytest.mark.parametrize("name", [SPEC, METADATA, "rpms/q/sources", "rpms/q/q-old.patch"])
@pytest.mark.parametrize("is_on_another_branch", [False, True])
def test_a_change_from_other_files_than_the_bases_is_refused(root, name, is_on_another_branch):
    (root / name).write_text("{ }")
    if is_on_another_branch:
        git(root, "switch", "-qc", "mine")
        commit(root, "Mine")
    before = every_file(root)

    with pytest.raises(CollectionError, match=f"differ from main .*: {name};"):
        sink(root).submit(item())
    assert every_file(root) == before


def test_an_edit_that_was_stashed_after_the_change_was_prepared_stays_out(root):
    (root / SPEC).write_text("mine")
    prepared = item(package_state=LocalPackaging(root, PackagingSettings()).state("q"))
    git(root, "stash", "-q")

    with pytest.raises(PackageChanged):
        sink(root).submit(prepared)
    assert "package_state" not in prepared.model_dump()


def test_the_base_may_be_origins_and_the_repository_bare(root, tmp_path):
    git(root, "branch", "f43")
    git(tmp_path, "clone", "-q", root, "clone")
    git(tmp_path, "clone", "-q", "--bare", root, "bare")

    for name in ("clone", "bare"):
        assert sink(tmp_path / name, "f43", packages=root).submit(item())
        assert said(tmp_path / name, "show", f"{BRANCH}:{PATCH}") == "patch"
    with pytest.raises(CollectionError, match="has no branch f44"):
        sink(root, "f44").submit(item())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"branch": "agent/a..b"}, "allows no branch named"),
        ({"branch": "main"}, "did not make"),
        ({"branch": "main/below"}, "beside refs/heads/main"),
        ({"file_actions": [FileAction.of("create", ".git/config", b"")]}, "cannot hold a file"),
        ({"file_actions": [FileAction.of("create", SPEC, b"")]}, "has it already"),
        ({"file_actions": [FileAction.of("update", PATCH, b"")]}, "is not committed"),
    ],
)
def test_a_bad_item_changes_nothing(root, fields, cause):
    before = every_file(root)

    with pytest.raises(CollectionError, match=cause):
        sink(root).submit(item(**fields))
    assert every_file(root) == before


def test_gits_own_lock_is_respected(root, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE_SECONDS", 0)
    (root / ".git/config.lock").touch()

    with pytest.raises(CollectionError, match=r"remove .*config\.lock") as caught:
        sink(root).submit(item())
    assert caught.value.retryable and (root / ".git/config.lock").exists()


def test_threads_make_each_commit_once(root):
    items = [item(branch=f"agent/cve/HUM-{number % 4}") for number in range(12)]

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(sink(root).submit, items)) == 4

    assert all(map(sink(root).holds, items)) and said(root, "fsck", "--strict") == ""


def test_the_next_run_gets_past_a_kill_at_any_step(root):
    for step in count(0, 2):
        changed = item(str(step))
        was_killed = was_ended(lambda: sink(root).submit(changed), step, signal.SIGKILL)  # noqa: B023
        sink(root).submit(changed)
        assert said(root, "show", f"{BRANCH}:{PATCH}") == str(step)
        if not was_killed:
            break
    assert step > 10 and not list(root.glob(".git/refs/**/*.lock"))
    assert said(root, "rev-list", "--count", f"main..{BRANCH}") == "1"


def test_another_streams_change_does_not_replace_a_branch(root):
    sink(root).submit(item(stream="fedora-42"))

    with pytest.raises(CollectionError, match="holds the change for fedora-42, not fedora-43"):
        sink(root).submit(item("other", stream="fedora-43"))

    assert sink(root).holds(item())


def test_an_embargoed_ticket_leaves_the_descriptions(root):
    text = "Stays\n- HUM-2: left out\n- HUM-20: left out\n"
    sink(root).submit(item().model_copy(update={"mr_description": text}))
    key = f"branch.{BRANCH}.description"

    withdraw_ticket(root, "HUM-2")
    assert said(root, "config", key).split("\n") == ["Title", "", "Stays", "- HUM-20: left out", ""]
    assert sink(root).holds(item())

    withdraw_ticket(root, "HUM-1")
    assert said(root, "config", key).startswith("Do not push")
    assert sink(root).submit(item())
