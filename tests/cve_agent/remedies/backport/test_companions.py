"""Azure Linux's manifests: their lines, the package's state, and writing files that all packages share."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.package.spec.edit import add_patches
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.remedies.backport.commit import prepare_and_commit
from cve_agent.remedies.backport.companions import raised_manifests
from cve_agent.remedies.backport.journal import digest
from cve_agent.remedies.backport.write import prepare_and_write
from cve_agent.result import FileAction, InvestigationResult
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.interface import PackageChanged
from cve_agent.services.packaging.local import LocalPackaging, checkout_of
from cve_agent.services.packaging.local_branch import LocalBranch
from cve_agent.services.packaging.remote import RemotePackaging
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.workqueue.branch import BranchSink
from cve_agent.services.workqueue.item import WorkItem
from tests.support.faults import was_ended
from tests.support.git import commit, every_file, git, said, serve_git
from tests.support.packages import files_below

FOLDER = "toolkit/resources/manifests/package"
X86, ARM = f"{FOLDER}/toolchain_x86_64.txt", f"{FOLDER}/toolchain_aarch64.txt"
AUTHOR = "A Packager <packager@example.test>"
SPEC = """\
Name: {name}
Epoch: 2
Version: 1.0
Release: 3%{{?dist}}
Source0: {name}.tar.gz
{more}
%prep
%autosetup -p1
"""
SUBPACKAGES = """\
%package -n nib
Version: 0.4
%package devel
%package doc
Release: 7%{?dist}
BuildArch: noarch
%ifarch aarch64
%package neon
%endif
"""
LISTING = "ink-1.0-3.azl3.noarch.rpm\nquill-1.0-3.azl3.noarch.rpm\n"
FILES = {X86: LISTING, ARM: LISTING} | {
    f"SPECS/{name}/{name}.spec": SPEC.format(name=name, more="") for name in ("ink", "quill", "wax")
}


def raised(checkout, text):
    old = evaluate(text, None, BuildSettings(profile="azure-linux"))
    new = add_patches(old, ["a.patch"], base_release=None).spec
    return new.content, *raised_manifests(checkout, old, new)


def edit_of(manifests, name="quill", more=SUBPACKAGES):
    checkout = PackageCheckout(name, None, f"SPECS/{name}", manifests)
    return raised(checkout, SPEC.format(name=name, more=more).encode())[1:]


def add_patch(checkout):
    spec, manifests, _ = raised(checkout, (checkout.directory / f"{checkout.name}.spec").read_bytes())
    actions = [
        FileAction.of("create", f"{checkout.repo_path}/a.patch", b"patch"),
        FileAction.of("update", f"{checkout.repo_path}/{checkout.name}.spec", spec),
        *(FileAction.of("update", path, data) for path, data in manifests.items()),
    ]
    return no_change(checkout).revised(file_actions=actions, commit_message="Fix")


def no_change(checkout):
    return InvestigationResult(
        ticket=None, package=checkout.name, cves=[], status="needs_change", confidence="high", summary=""
    )


def reader(root, name):
    return partial(checkout_of, root / "SPECS" / name, PackagingSettings())


def tree(root):
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    commit(tmp_path / "repo", "Start", FILES)
    return tmp_path / "repo"


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("quill-debuginfo-1.0-{}.azl3.aarch64.rpm", 3, 4),
        ("quill-devel-1.0-{}.azl3.aarch64.rpm", 3, 4),
        ("quill-devel-2:1.0-{}.azl3.aarch64.rpm", 3, 4),
        ("quill-neon-1.0-{}.azl3.aarch64.rpm", 3, 4),
        ("quill-doc-1.0-{}.azl3.noarch.rpm", 7, 8),
        ("nib-0.4-{}.azl3.aarch64.rpm", 3, 4),
        ("nib-debuginfo-0.4-{}.azl3.aarch64.rpm", 3, 4),
        ("libquill-1.0-{}.azl3.aarch64.rpm", 3, 3),
        ("quill-pen-5-{}.azl3.aarch64.rpm", 3, 3),
    ],
)
def test_only_the_release_of_the_packages_own_binaries_changes(line, old, new):
    def manifest(main, other):
        return f"\ufeffquill-1.0-{main}.azl3.aarch64.rpm\r\n\n{line.format(other)}".encode() + b"\n\xff"

    assert edit_of({ARM: manifest(3, old)}) == ({ARM: manifest(4, new)}, [])


@pytest.mark.parametrize(
    "line",
    [
        "quill-devel-1.0-2.azl3",
        "quill-devel-1.0-3.cm2",
        "nib-1.0-3.azl3",
        "quill-doc-1.0-3.azl3",
        "quill-lang-1.0-3.azl3",
    ],
)
def test_a_line_that_is_not_as_the_spec_says_is_left_to_a_person(line):
    rest = f"{line}.x86_64.rpm\n"
    edited, (caveat,) = edit_of({X86: (LISTING + rest).encode()})

    assert edited[X86].decode() == LISTING.replace("quill-1.0-3", "quill-1.0-4") + rest
    assert f"lists {line.rsplit('-', 2)[0]} " in caveat and caveat.endswith("toolchain_x86_64.txt")


def test_a_python_package_is_known_by_its_binary():
    edit = edit_of({X86: b"python3-q-1.0-3.azl3.noarch.rpm\n"}, "python-q", "%package -n python3-q")

    assert edit == ({X86: b"python3-q-1.0-4.azl3.noarch.rpm\n"}, [])


def test_one_manifest_may_list_only_a_subpackage():
    edited, caveats = edit_of({X86: LISTING.encode(), ARM: b"nib-0.4-3.azl3.aarch64.rpm\n"})

    assert (edited[ARM], caveats) == (b"nib-0.4-4.azl3.aarch64.rpm\n", [])


def test_a_manifest_that_the_state_does_not_cover_is_not_edited():
    edited, (caveat,) = edit_of({X86: b"nib-0.4-3.azl3.x86_64.rpm\n"})

    assert not edited and "lists nib " in caveat


@pytest.mark.parametrize("source", ["work tree", "branch", "remote"])
def test_a_manifest_is_in_the_state_of_the_packages_that_it_lists(repo, server, source):
    serve_git(server, r"/all\.git", repo)
    local = LocalPackaging(repo, PackagingSettings())
    remote = RemotePackaging(PackagingSettings(url=f"{server.url}/all.git"))
    packaging = {"work tree": local, "branch": LocalBranch(local, "main"), "remote": remote}[source]
    listed, unlisted = packaging.state("quill"), packaging.state("wax")
    newer = LISTING.replace("ink-1.0-3", "ink-1.0-4")

    commit(repo, "Raise ink", {X86: newer})

    assert packaging.state("quill") != listed and packaging.state("wax") == unlisted
    with packaging.checkout("quill") as checkout:
        assert checkout.outside == {X86: newer.encode(), ARM: LISTING.encode()}


def test_a_partial_clone_does_without_the_manifests(repo):
    blob = said(repo, "rev-parse", f"main:{X86}")
    (repo / ".git/objects" / blob[:2] / blob[2:]).unlink()

    with LocalBranch(LocalPackaging(repo, PackagingSettings()), "main").checkout("quill") as checkout:
        assert checkout.outside == {}


def test_a_manifest_behind_a_link_is_not_read(tmp_path):
    root = tree(tmp_path / "root")
    (root / X86).rename(tmp_path / "elsewhere")
    (root / X86).symlink_to(tmp_path / "elsewhere")

    assert list(reader(root, "quill")().outside) == [ARM]


def test_two_writes_at_once_take_turns_and_keep_both_edits(tmp_path):
    root, prepared = tree(tmp_path), []
    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:
        # Handlers are the main thread's.
        patch.setattr(signal, "signal", lambda *_: None)
        waits, others = threading.Event(), []
        patch.setattr("cve_agent.base.files._log.log", lambda *_: waits.set())

        def prepare(checkout):
            prepared.append(checkout.name)
            if not others:
                others.append(pool.submit(prepare_and_write, reader(root, "ink"), prepare))
                assert waits.wait(30)
            return add_patch(checkout)

        prepare_and_write(reader(root, "quill"), prepare)
        others[0].result()

    assert prepared == ["quill", "ink"]
    assert (root / X86).read_text() == (root / ARM).read_text() == LISTING.replace("-3.", "-4.")


@pytest.mark.parametrize("following", ["quill", "ink"])
def test_the_next_write_to_the_manifests_settles_one_that_was_killed(tmp_path, following):
    ends = set()
    for step in count():
        root = tree(tmp_path / str(step))
        write = partial(prepare_and_write, reader(root, "quill"), add_patch)
        if not was_ended(write, step, signal.SIGKILL, calls=["replace"]):
            break

        prepare_and_write(reader(root, following), add_patch if following == "ink" else no_change)

        files = files_below(root)
        has = {name: b"a.patch" in files[f"SPECS/{name}/{name}.spec"] for name in ("ink", "quill")}
        listing = "".join(f"{name}-1.0-{3 + has[name]}.azl3.noarch.rpm\n" for name in has)
        assert files[X86] == files[ARM] == listing.encode()
        assert len(files) == len(FILES) + sum(has.values())
        ends.add(has["quill"])
    assert ends == {True, False}


@pytest.mark.parametrize("path", [X86, f"{FOLDER}/../package/toolchain_x86_64.txt", "SPECS/wax/wax.spec"])
def test_a_journal_deletes_nothing_outside_its_directory(tmp_path, path):
    before = files_below(tree(tmp_path))
    entry = [path, None, digest((tmp_path / path).read_bytes())]
    (tmp_path / "SPECS/quill/.cve-agent-write.json").write_text(json.dumps([entry]))

    prepare_and_write(reader(tmp_path, "quill"), no_change)

    assert files_below(tmp_path) == before


def test_a_commit_holds_the_manifests(repo):
    prepare_and_commit(reader(repo, "quill"), add_patch, AUTHOR)

    assert said(repo, "status", "--short") == ""
    assert said(repo, "diff", "--name-only", "main", "--", "toolkit").split() == [ARM, X86]


@pytest.mark.parametrize("edit", [LISTING + "mine\n", "mine\n"])
def test_an_edited_manifest_stops_the_commit_of_a_package_that_it_lists(repo, edit):
    (repo / X86).write_text(edit)
    before = every_file(repo)

    with pytest.raises(InputError, match=f"uncommitted work in {X86}"):
        prepare_and_commit(reader(repo, "quill"), add_patch, AUTHOR)

    assert every_file(repo) == before
    assert prepare_and_commit(reader(repo, "wax"), add_patch, AUTHOR)[1]


def test_no_branch_is_made_from_an_older_manifest(repo):
    packaging = LocalPackaging(repo, PackagingSettings())
    sink = BranchSink(root_of=lambda _: repo, packaging=packaging, base="main", author=AUTHOR)
    texts = dict.fromkeys(
        (name for name, field in WorkItem.model_fields.items() if field.is_required()), "quill"
    )
    actions = add_patch(reader(repo, "quill")()).file_actions
    item = WorkItem(
        **texts | {"file_actions": actions, "tickets": []}, package_state=packaging.state("quill")
    )
    commit(repo, "Raise ink", {X86: LISTING.replace("ink-1.0-3", "ink-1.0-4")})

    with pytest.raises(PackageChanged):
        sink.submit(item)
    git(repo, "switch", "-q", "--detach", "main^")
    with pytest.raises(CollectionError, match=X86):
        sink.submit(item)
