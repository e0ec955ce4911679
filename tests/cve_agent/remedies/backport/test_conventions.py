"""A change under each profile: patch files and their names, the spec, and the commit message."""

import shutil
from dataclasses import replace

import pytest

from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.remedies.backport.outcome import AlreadyPresent, Request
from cve_agent.remedies.backport.prepare import prepare_group
from cve_agent.services.forges.fix import Fix
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.packages import (
    CVE,
    FIXED_READER,
    FIXED_SOURCE,
    SOURCE,
    edited,
    make_fix,
    make_package,
    make_patch,
    outcome_of,
    rpmbuild_tree,
    write_change,
)

WHO = "A Packager <packager@example.test>"
OTHER = "CVE-2026-1002"
FINAL_READER = edited(FIXED_READER, "q->flags = data[1];", "q->flags = data[1] & 7;")


def under(profile, **settings):
    return {"profile": profile, "packager": WHO, **settings}


def created(outcome):
    return [each.file_path.rpartition("/")[2] for each in outcome.file_actions if each.action == "create"]


def spec_of(outcome):
    return next(action.data for action in outcome.file_actions if action.file_path.endswith(".spec")).decode()


@pytest.fixture(scope="module")
def follow_up():
    return make_fix(FIXED_SOURCE, {"src/reader.c": FINAL_READER}, f"Mask flags: not {OTHER}, naïve")


@pytest.fixture(scope="module")
def notes():
    return [make_patch({}, {f"NOTES{number}": "one\n"}) for number in range(3)]


@pytest.mark.parametrize(
    ("profile", "comment", "items", "message"),
    [
        ("azure-linux", False, f"- Patch for {CVE}\n", f"Patch quill for {CVE}\n\n{{}}\nRef: T-1\n"),
        ("fedora", True, f"- Fix {CVE}\n", f"Fix {CVE}\n\n{{}}\nResolves: T-1\n"),
        (
            "centos-stream",
            True,
            f"- Fix {CVE}\n- Resolves: T-1\n",
            f"Fix {CVE}\n\nCVE: {CVE}\n{{}}\nResolves: T-1\n",
        ),
    ],
)
def test_each_profile_has_its_own_spec_and_message(package, fix, profile, comment, items, message):
    checkout = package(metadata={"modification_status": "clean"})
    outcome = outcome_of(checkout, fix, ticket="T-1", build=under(profile))

    spec = spec_of(outcome)
    assert [action.file_path for action in outcome.file_actions] == [
        f"rpms/quill/{CVE}.patch",
        "rpms/quill/quill.spec",
    ]
    assert "4%{?dist}" in spec and f"{WHO} - 1.0-4\n{items}" in spec
    assert (f"# From upstream, for {CVE}\n# {fix.origin}\nPatch1:" in spec) == comment
    assert outcome.commit_message == message.format(f"Upstream fix: {fix.origin}")


def test_each_convention_is_a_setting(package, fix):
    own = {"release_bump": "micro", "changelog": False, "patch_names": "numbered", "patch_comments": False}
    checkout = package()
    copied = outcome_of(checkout, fix, build=under("fedora", commit_style="hummingbird", **own))
    original = outcome_of(checkout, fix)
    assert (copied.file_actions, copied.commit_message) == (original.file_actions, original.commit_message)


@pytest.mark.parametrize(
    ("neighbours", "names"),
    [
        (["notes.patch"], [f"{CVE}.patch"]),
        (
            ["0001-A.patch", "0002-B.patch"],
            ["0003-Check-the-length-of-a-name.patch", "0004-Mask-flags-not-naive.patch"],
        ),
        (["quill-0.9-a.patch", "quill-0.9.1-b.patch", "odd.patch"], [f"quill-1.0-{CVE}.patch"]),
        (["quill_a.patch"], [f"quill_{CVE}.patch"]),
        (["00251-a.patch", "00399-cve-2020-1234-b.patch"], [f"00400-{CVE.lower()}.patch"]),
        (["0001-quill-0.9-a.patch"], [f"0002-quill-1.0-{CVE}.patch"]),
    ],
)
def test_fedoras_patches_are_named_like_their_neighbours(package, fix, follow_up, notes, neighbours, names):
    checkout = package(patches=dict(zip(neighbours, notes, strict=False)))
    assert created(outcome_of(checkout, fix, follow_up, build=under("fedora"))) == names


@pytest.mark.parametrize("prep", ["%autosetup -p1", "%autosetup -S git", "%autosetup -S git_am"])
def test_one_file_holds_a_fix_of_several_commits_and_is_found_again(package, fix, follow_up, prep):
    checkout, build = package(prep=prep), under("azure-linux")
    bare = Fix(patch=follow_up.patch[follow_up.patch.index(b"diff --git") :], origin="second.diff")
    outcome = outcome_of(checkout, fix, bare, cves=(CVE, OTHER), build=build)

    (name,) = write_change(checkout, outcome)
    assert name == f"{CVE}-{OTHER}.patch" and [patch.name for patch in outcome.report.patches] == [name] * 2
    assert "1 patch with 2 commits, unchanged" in outcome.summary
    again = outcome_of(checkout, fix, bare, build=build)
    assert isinstance(again, AlreadyPresent) and again.report.carried_by == [name]
    if shutil.which("rpmbuild"):
        assert rpmbuild_tree(checkout.directory)["quill-1.0/src/reader.c"] == FINAL_READER.encode()


def test_commits_keep_a_file_each_if_one_renames(package, fix):
    rename = make_fix(FIXED_SOURCE, {"src/reader.c": None, "src/read.c": FIXED_READER})
    outcome = outcome_of(package(prep="%autosetup -S git_am"), fix, rename, build=under("azure-linux"))
    assert created(outcome) == [f"{CVE}.patch", f"{CVE}-2.patch"]


def test_a_name_that_is_taken_in_any_case_gets_a_number(package, fix):
    checkout = package()
    (checkout.directory / f"{CVE.lower()}.patch").write_text("another spec's")
    assert created(outcome_of(checkout, fix, build=under("azure-linux"))) == [f"{CVE}-2.patch"]


def test_a_local_fix_is_named_by_its_commit(package, fix):
    outcome = outcome_of(package(), replace(fix, origin="fix.patch"), build=under("fedora"))
    assert f"# Upstream commit {fix.commit}\n" in spec_of(outcome)
    assert f"Upstream fix: commit {fix.commit}\n" in outcome.commit_message


def test_a_group_has_one_bump_and_one_entry_and_lists_many_cves_for_rpmautospec(package, fix, follow_up):
    more = (OTHER, "CVE-2026-1003", "CVE-2026-1004")
    with PackageSource(package(), BuildSettings(**under("fedora"))) as source:
        first, _ = prepare_group(source, [Request((CVE,), (fix,)), Request(more, (follow_up,))])

    listed = ", ".join((CVE, *more))
    assert created(first) == [f"{CVE}.patch", f"{'-'.join(more)}.patch"]
    assert spec_of(first).count(WHO) == 1 and f"- 1.0-4\n- Fix {listed}\n" in spec_of(first)
    assert first.commit_message.startswith(f"Fix 4 CVEs\n\n- {listed}\n\nUpstream fix: ")


def test_the_files_that_azure_linuxs_ci_ties_to_the_release_are_edited_or_named(tmp_path, fix):
    checkout = make_package(tmp_path / "SPECS/quill", SOURCE)
    (checkout.directory / f"{CVE}.nopatch").touch()
    manifests, scripts = tmp_path / "toolkit/resources/manifests/package", tmp_path / "toolkit/scripts"
    assert "not at hand" in outcome_of(checkout, fix, build=under("azure-linux")).report.caveats[-1]
    manifests.mkdir(parents=True)
    scripts.mkdir()
    (manifests / "toolchain_x86_64.txt").write_text("a-1-1.azl3.noarch.rpm\nquill-1.0-3.azl3.x86_64.rpm\n")
    (manifests / "pkggen_core_x86_64.txt").write_text("libquill-1.0-3.azl3.x86_64.rpm\n")
    group = '{} = [\n    frozenset(["SPECS/quill/quill.spec", "{}"]),\n    frozenset(["SPECS/a/a.spec"])\n]\n'
    (scripts / "check_entangled_specs.py").write_text(
        group.format("version_release_matching_groups", "SPECS-SIGNED/q/q.spec")
        + group.format("version_matching_groups", "SPECS/b/b.spec")
    )

    change = outcome_of(checkout_of(checkout.directory, PackagingSettings()), fix, build=under("azure-linux"))

    stale, tied = change.report.caveats
    assert stale.startswith(f"{CVE}.nopatch") and "in SPECS-SIGNED/q/q.spec;" in tied
    _, _, manifest = change.file_actions
    assert (manifest.action, tmp_path / manifest.file_path) == ("update", manifests / "toolchain_x86_64.txt")
    assert manifest.data == b"a-1-1.azl3.noarch.rpm\nquill-1.0-4.azl3.x86_64.rpm\n"
