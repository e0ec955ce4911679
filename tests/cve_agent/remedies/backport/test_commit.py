"""The real git says what `--commit` has done."""

import errno
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from cve_agent.base.errors import AgentError, InputError
from cve_agent.remedies.backport.commit import prepare_and_commit
from cve_agent.result import FileAction, InvestigationResult
from cve_agent.services.branches import locks
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.faults import disturb, was_ended
from tests.support.git import commit, every_file, git, said

CVE, AUTHOR = "CVE-2026-1111", "Zoë Packager <zoe@example.test>"
SPEC, PATCH, METADATA = "rpms/q/q.spec", f"rpms/q/{CVE}.patch", "metadata/q.json"
BRANCH = f"cve-agent/main/q-{CVE}"
CHANGED = f"M\t{METADATA}\nA\t{PATCH}\nM\t{SPEC}"
FILES = {
    SPEC: "Name: q\nPatch: %{name}-old.patch\n%changelog\n",
    "rpms/q/tests/run": "true\n",
    METADATA: "{}\n",
    "rpms/other/other.spec": "Name: other\n",
    "README": "text\n",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    commit(tmp_path / "repo", "Add q", FILES)
    return tmp_path / "repo"


def add_patch(checkout, cve=CVE, day="Thu Jan 01 2026", patch=b"patch\n"):
    spec = (checkout.directory / "q.spec").read_bytes()
    result = InvestigationResult(
        ticket=None, package="q", cves=[cve], status="already_fixed", confidence="high", summary=""
    )
    if cve.encode() in spec:
        return result
    entry = f"Patch: {cve}.patch\n%changelog\n* {day} {AUTHOR} - 1-2\n"
    entry = entry.replace("\n", "\r\n") if b"\r\n" in spec else entry
    before, _, after = spec.partition(b"%changelog")
    folder = f"{checkout.repo_path}/".lstrip("/")
    actions = [
        FileAction.of("create", f"{folder}{cve}.patch", patch),
        FileAction.of("update", f"{folder}q.spec", before + entry.encode() + after.lstrip()),
        *([FileAction.of("update", METADATA, b" " + checkout.metadata)] if checkout.metadata else []),
    ]
    return result.revised(status="needs_change", file_actions=actions, commit_message=f"Fix {cve}\n")


def run(root, prepare=add_patch, folder="rpms/q", author=AUTHOR, **options):
    read = partial(checkout_of, root / folder, PackagingSettings())
    return prepare_and_commit(read, partial(prepare, **options), author)[1]


def assert_committed(root, branch=BRANCH, status="", changed=CHANGED):
    assert said(root, "status", "--short", "--branch") == f"## {branch}\n{status}".rstrip("\n")
    assert said(root, "show", "--format=%an <%ae>", "--name-status") == f"{AUTHOR}\n\n{changed}"
    git(root, "fsck", "--strict")


def assert_refused(root, cause, **options):
    before = every_file(root)
    with pytest.raises(InputError, match=cause):
        run(root, lambda checkout: pytest.fail("the slow work began"), **options)
    assert every_file(root) == before


def test_the_checkout_ends_on_a_new_branch_and_keeps_the_users_other_files(root):
    commit(root, "Ignore patches", {".gitignore": "*.patch\n"})
    for name in ("rpms/q/q-1.tar.gz", "rpms/q/fix.patch", "rpms/q/draft.spec", "README"):
        (root / name).write_text("mine")
    hook = root / ".git/hooks/post-commit"
    hook.write_text("#!/bin/sh\ntouch ran\n")
    hook.chmod(0o755)

    assert run(root) == BRANCH

    assert_committed(root, status=" M README\n?? rpms/q/draft.spec\n?? rpms/q/q-1.tar.gz")
    git(root, "switch", "-q", "-")
    assert (said(root, "branch", "--show-current"), (root / PATCH).exists()) == ("main", False)


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_repeating_it_makes_no_second_commit_on_any_day(root, autocrlf):
    git(root, "config", "core.autocrlf", autocrlf)
    (root / SPEC).unlink()
    git(root, "checkout", "-q", ".")
    run(root)
    first, spec = said(root, "rev-parse", "HEAD"), (root / SPEC).read_bytes()
    assert run(root) is None
    git(root, "switch", "-q", "main")

    assert run(root, day="Fri Jan 02 2026") == BRANCH

    assert_committed(root)
    assert (said(root, "rev-parse", "HEAD"), (root / SPEC).read_bytes()) == (first, spec)
    assert b"\r" not in git(root, "show", f"HEAD:{SPEC}")


@pytest.mark.parametrize("meanwhile", ["another patch", "a person's commit", "a new base"])
def test_a_branch_with_something_else_on_it_stays(root, meanwhile):
    run(root)
    if meanwhile == "a person's commit":
        commit(root, "Mine")
    git(root, "switch", "-q", "main")
    if meanwhile == "a new base":
        commit(root, "Later")
    before = every_file(root)

    with pytest.raises(InputError, match=f"the branch {BRANCH} exists"):
        run(root, patch=b"other\n" if meanwhile == "another patch" else b"patch\n")
    assert every_file(root) == before


def test_a_second_cve_stacks_and_each_maintained_branch_gets_its_own(root):
    git(root, "branch", "f43")
    run(root)

    assert run(root, cve="CVE-2026-2222") == "cve-agent/main/q-CVE-2026-2222"
    assert said(root, "log", "--format=%s", "main..") == f"Fix CVE-2026-2222\nFix {CVE}"
    git(root, "switch", "-q", "f43")
    assert run(root) == f"cve-agent/f43/q-{CVE}"


@pytest.mark.parametrize(
    "commands",
    [
        ["update-index --index-version 4"],
        ["config index.threads 4", "config core.untrackedCache true", "update-index --force-write-index"],
        ["sparse-checkout set rpms/q metadata"],
        ["sparse-checkout set --sparse-index rpms/q metadata"],
        ["gc -q"],
    ],
    ids=" ".join,
)
def test_kinds_of_index_and_store(root, commands):
    for command in commands:
        git(root, *command.split())

    run(root)

    assert_committed(root)
    git(root, "commit", "-q", "--allow-empty", "-m", "Next")
    assert said(root, "diff", "--name-only", "HEAD^") == ""


def test_a_long_name_survives_in_a_compressed_index(root):
    commit(root, "Long", {"rpms/q/" + "a" * 200: ""})
    commit(root, "Gone", {"rpms/q/" + "a" * 200: None, "rpms/zz/" + "a" * 200: ""})
    git(root, "update-index", "--index-version", "4")

    run(root)

    assert_committed(root)


def test_a_detached_head_a_linked_work_tree_and_a_shallow_clone(root, tmp_path):
    start = commit(root, "Second")
    git(tmp_path, "clone", "-q", "--depth=1", root.as_uri(), "shallow")
    git(root, "worktree", "add", "-q", "--detach", tmp_path / "linked")

    assert_committed(tmp_path / "shallow", run(tmp_path / "shallow"))
    assert run(tmp_path / "linked") == f"cve-agent/{start[:12]}/q-{CVE}"
    assert_committed(tmp_path / "linked", f"cve-agent/{start[:12]}/q-{CVE}")
    assert said(root, "status", "--short", "--branch") == "## main"


@pytest.mark.parametrize("folder", ["", "packaging/"])
def test_a_package_at_the_top_or_in_any_folder(tmp_path, folder):
    commit(tmp_path, "Add q", {f"{folder}q.spec": FILES[SPEC]})

    run(tmp_path, folder=folder)

    assert_committed(tmp_path, changed=f"A\t{folder}{CVE}.patch\nM\t{folder}q.spec")


def test_a_link_and_a_mode_are_kept(root):
    (root / SPEC).rename(root / "q.in")
    (root / SPEC).symlink_to("../../q.in")
    (root / "q.in").chmod(0o755)
    commit(root, "Link")
    (root / "q.in").write_text("mine")
    assert_refused(root, "uncommitted work in q.in")
    git(root, "checkout", "-q", ".")

    run(root)

    assert_committed(root, changed=f"M\t{METADATA}\nM\tq.in\nA\t{PATCH}")
    assert said(root, "ls-tree", "HEAD", "q.in").startswith("100755")


@pytest.mark.parametrize("attributes", ["* text=auto", "* text=auto eol=crlf", "* text\n*.patch binary"])
def test_a_patch_keeps_its_line_ends_and_the_spec_gets_gits(root, attributes):
    commit(root, "Attributes", {".gitattributes": attributes})
    (root / SPEC).unlink()
    git(root, "checkout", "-q", ".")

    run(root, patch=b"-old\r\n+new\r\n")

    for name in (SPEC, PATCH):
        os.utime(root / name, (0, 0))
    assert_committed(root)
    assert git(root, "show", f"HEAD:{PATCH}") == b"-old\r\n+new\r\n"
    assert b"\r" not in git(root, "show", f"HEAD:{SPEC}")


@pytest.mark.parametrize(
    ("attributes", "cause"), [("*.patch text", "CRLF line ends"), ("*.spec filter=mine", "filter rewrites")]
)
def test_a_file_that_git_would_rewrite_is_refused(root, attributes, cause):
    commit(root, "Attributes", {".gitattributes": attributes})
    git(root, "config", "filter.mine.clean", "touch ran")
    before = every_file(root)

    with pytest.raises(InputError, match=cause):
        run(root, patch=b"+new\r\n")
    assert every_file(root) == before


@pytest.mark.parametrize("name", [SPEC, METADATA, "rpms/q/tests/run", "rpms/q/sources", "rpms/q/q-old.patch"])
def test_uncommitted_work_in_the_package_is_named(root, name):
    (root / name).write_text("{ }")

    assert_refused(root, f"uncommitted work in {name};")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rm -q README", "uncommitted work in README"),
        (f"update-index --chmod=+x {SPEC}", f"uncommitted work in {SPEC}"),
        ("sparse-checkout set --sparse-index rpms/q", f"sparse checkout lacks {METADATA}"),
        ("update-index --split-index", "--no-split-index"),
        ("checkout -q --orphan empty", "has no commit yet"),
        ("merge -q --no-commit --no-ff other", "middle of a merge"),
        ("rebase --exec false other", "middle of a rebase"),
    ],
)
def test_a_checkout_that_cannot_take_a_commit(root, command, cause):
    git(root, "branch", "other")
    commit(root, "Main", {"main": ""})
    git(root, "switch", "-q", "other")
    commit(root, "Other", {"other": ""})
    git(root, "switch", "-q", "main")
    with suppress(subprocess.CalledProcessError):
        git(root, *command.split())

    assert_refused(root, cause)


def test_a_bad_author_a_damaged_index_and_no_repository(root):
    assert_refused(root, "cannot be a commit's author", author="Zoë <zoe>\nparent 0")
    (root / ".git/index").write_bytes((root / ".git/index").read_bytes()[:-30])
    assert_refused(root, "index is damaged")
    shutil.rmtree(root / ".git")
    assert_refused(root, "is not in a git repository")


@pytest.mark.parametrize("name", [SPEC, "README"])
def test_work_that_is_staged_meanwhile_stays_out(root, name):
    def prepare(checkout):
        result = add_patch(checkout)
        (root / name).write_text("mine")
        git(root, "add", name)
        return result

    with pytest.raises(InputError, match=f"uncommitted work in {name}"):
        run(root, prepare)
    assert said(root, "status", "--short", "--branch") == f"## main\nM  {name}"


def test_an_edit_in_the_second_of_gits_last_look_is_not_hidden(root):
    git(root, "config", "core.trustctime", "false")
    os.utime(root / "README", (1000, 1000))
    git(root, "status")
    (root / "README").write_text("mine\n")
    for name in ("README", ".git/index"):
        os.utime(root / name, (1000, 1000))

    run(root)

    assert_committed(root, status=" M README")


def test_gits_own_lock_is_respected(root, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE_SECONDS", 0)
    (root / ".git/index.lock").touch()

    with pytest.raises(InputError, match=r"remove .*index\.lock"):
        run(root)
    assert said(root, "status", "--short", "--branch") == "## main"


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGTERM", "full disk"])
def test_the_next_run_gets_past_a_fault_at_any_step(root, tmp_path, monkeypatch, fault, stride):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    for step in count(0, stride):
        copy = shutil.copytree(root, tmp_path / str(step))
        if fault == "full disk":
            with monkeypatch.context() as patch, suppress(AgentError):
                happened = disturb(patch, step, fill, calls=("replace", "fsync"))
                run(copy)
        else:
            happened = was_ended(partial(run, copy), step, signal.Signals[fault], calls=("replace", "fsync"))
        if fault != "SIGTERM":
            run(copy)
        assert_committed(copy)
        assert not [*copy.glob(".git/*.lock"), *copy.glob(".git/refs/**/*.lock"), *copy.glob(".git/cve-*")]
        if not happened:
            break
    assert step > 20
