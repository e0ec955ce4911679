import difflib

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.version import Commits, download_url, set_version
from tests.support.specs import evaluated, spec_text

OLD_ID, NEW_ID = "0a1b2c3d4e" * 4, "f9e8d7c6b5" * 4
SOURCE = "quill-%{version}.tar.gz"


def text_of(version="1.0", source=SOURCE, **parts):
    return spec_text(source=source, **parts).replace("Version:        1.0", f"Version:        {version}")


def new_lines(text, version, commits=None, profile="fedora"):
    edited = set_version(evaluated(text, profile=profile), version, commits).spec
    assert {build.version for build in edited.builds} == {version}
    before, after = text.split("\n"), edited.content.decode().split("\n")
    assert len(before) == len(after)
    return [" ".join(line[2:].split()) for line in difflib.ndiff(before, after) if line[0] == "+"]


@pytest.mark.parametrize(
    ("head", "tag", "version", "expected"),
    [
        ("", "1.0", "1.0.1", ["Version: 1.0.1"]),
        ("%global upstream 1.0", "%{upstream}", "2.0", ["%global upstream 2.0"]),
        (
            "%define base 9.1\n%define level 0791",
            "%{base}.%level",
            "9.2.0012",
            ["%define base 9.2", "%define level 0012"],
        ),
        ("%global series 3.7", "%{series}.1", "3.7.10", ["Version: %{series}.10"]),
        ("%global series 3.7", "%{series}.1", "3.7.2.1", ["Version: %{series}.2.1"]),
        (
            "%global a 1\n%global ab %{a}.4",
            "%{ab}.0",
            "2.0.3",
            ["%global a 2", "%global ab %{a}.0", "Version: %{ab}.3"],
        ),
        (
            "%global base 9.8\n%global port p1",
            "%{base}%{port}",
            "9.9p2",
            ["%global base 9.9", "%global port p2"],
        ),
        ("%global base 2.0\n%global pre rc1", "%{base}%{?pre:~%{pre}}", "2.0", ["#global pre rc1"]),
        ("%global base 2.0", "%{base}%{?pre:~%{pre}}", "2.1", ["%global base 2.1"]),
        ("%global upstream 2.3-62", "%(echo %{upstream} | tr - .)", "2.4.1", ["%global upstream 2.4-1"]),
        ("%{!?upstream:%global upstream 1.0}", "%{upstream}", "1.1", ["%{!?upstream:%global upstream 1.1}"]),
        ("%if 0\n%global v 0.9\n%else\n%global v 1.0\n%endif", "%{v}", "1.1", ["%global v 1.1"]),
    ],
)
def test_the_version_is_set_where_it_is_written(head, tag, version, expected):
    assert new_lines(text_of(tag, head=head, release="1"), version) == expected


@pytest.mark.parametrize(
    ("head", "release", "profile", "expected"),
    [
        ("", "7%{?dist}", "fedora", ["Release: 1%{?dist}"]),
        ("", "7.2%{?dist}", "hummingbird", ["Release: 0.1%{?dist}"]),
        ("", "0.7.rc1%{?dist}.2", "azure-linux", ["Release: 1%{?dist}"]),
        ("", "%autorelease", "fedora", []),
        ("", "%autorelease", "hummingbird", ["Release: 0.1%{?dist}"]),
        (
            "%global baserelease 4",
            "%{baserelease}.2%{?dist}",
            "hummingbird",
            ["%global baserelease 0.1", "Release: %{baserelease}%{?dist}"],
        ),
        ("%global rel 9%{?dist}", "%{rel}", "centos-stream", ["%global rel 1%{?dist}"]),
        ("", "5%{?pre:.%{pre}}%{?dist}", "fedora", ["Release: 1%{?pre:.%{pre}}%{?dist}"]),
    ],
)
def test_the_release_starts_again(head, release, profile, expected):
    lines = new_lines(text_of(head=head, release=release), "1.1", profile=profile)
    assert [line for line in lines if line != "Version: 1.1"] == expected


def test_a_subpackage_with_its_own_version_never_sorts_lower():
    tags = "%description\nx\n%package agent\nSummary: x\nVersion: 0.5"
    edited = set_version(evaluated(text_of(tags=tags, prep="%setup -n quill"), profile="fedora"), "1.1")
    assert edited.spec.builds[0].release.startswith("4.") and "not reset" in edited.caveats[0]


def test_a_spelled_out_source_and_series_follow_but_other_files_and_patches_do_not():
    text = text_of(
        "3.7.1",
        "https://example.test/v3.7/quill-3_7_1.tar.gz",
        tags="Source1: https://example.test/ink-3.7.1.tar.gz\nSource2: quill-3.7.1-notes.txt\n"
        "Patch1: quill-3.7.1-a.patch",
        prep="%autosetup -p1 -n quill-3_7_1",
        release="1",
    )
    assert new_lines(text, "3.8.0") == [
        "Version: 3.8.0",
        "Source0: https://example.test/v3.8/quill-3_8_0.tar.gz",
        "%autosetup -p1 -n quill-3_8_0",
    ]
    assert "still names 3.7.1, at line 7, 8" in set_version(evaluated(text), "3.8.0").caveats[0]


def test_the_releases_commit_is_replaced_and_another_projects_is_not():
    head = f"%global commit {OLD_ID}\n%global short {OLD_ID[:7]}\n%global ink_commit {'1f' * 20}"
    text = text_of(head=head, release="1")
    commits = Commits(lambda: OLD_ID, lambda: NEW_ID)
    assert new_lines(text, "1.1", commits) == [
        f"%global commit {NEW_ID}",
        f"%global short {NEW_ID[:7]}",
        "Version: 1.1",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            text_of(head=f"%global commit {OLD_ID}", source="quill-%{commit}.tar.gz"),
            "line 1: the source is fetched by a commit id",
        ),
        (text_of("1.0^%{day}", head="%global day 20990101"), "line 3: Version cannot be set to 1.1"),
        (
            text_of("%{s}.0", head="%global s 0").replace("quill\n", "quill%{s}\n", 1),
            "line 2: the package would be renamed",
        ),
        (text_of(release="%(date +%%s)"), "line 3: Release cannot be reset"),
    ],
)
def test_what_cannot_be_set_is_refused_with_the_line(text, cause):
    with pytest.raises(Unsupported, match=cause):
        set_version(evaluated(text, profile="fedora"), "1.1")


def test_line_ends_and_odd_bytes_stay():
    text = ("\ufeff" + text_of(head="# caf\udce9")).replace("\n", "\r\n").encode(errors="surrogateescape")
    edited = set_version(evaluate(text, None, evaluated(text_of(), profile="fedora").settings), "1.1").spec
    assert edited.content == text.replace(b"  1.0\r", b"  1.1\r").replace(b"3%{?dist}", b"1%{?dist}")


def test_a_commented_source_gives_the_address():
    spec = evaluated(
        text_of().replace("Source0:", "#Source0: https://example.test/v%%{version}.tar.gz\nSource0:")
    )
    assert download_url(spec, spec.builds[0].sources[0]) == "https://example.test/v1.0.tar.gz"
