import hashlib

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.package.source.package import PackageSource
from cve_agent.services.packaging.local import checkout_of
from cve_agent.settings import Settings, load_settings
from tests.support.git import commit, git
from tests.support.packages import SOURCE, make_package
from tests.support.server import Reply

FEDORA = "https://src.fedoraproject.org/rpms/quill.git"
CENTOS = "git@gitlab.com:redhat/centos-stream/rpms/quill.git"
SPEC = """\
Name: quill
Version: 1.%{?fedora}.%{?rhel}.%{?fc44}
Release: 1%{?dist}
Source0: quill.tar.gz
%prep
%autosetup
"""


def checkout(top, where=".", branch=None, remotes=(), files=()):
    (top / where).mkdir(parents=True, exist_ok=True)
    (top / where / "quill.spec").write_text(SPEC)
    for name in files:
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text("{}")
    if branch:
        commit(top, "Import")
        git(top, "branch", "-m", branch)
    for number, url in enumerate(remotes):
        git(top, "remote", "add", f"remote{number}", url)
    return top / where


def evaluated(directory, profile=None, **config):
    settings = Settings.model_validate(config).for_directory(directory, profile)
    with PackageSource(checkout_of(directory, settings.packaging), settings.build) as source:
        return settings.chosen_profile, str(source.nvr).removeprefix("quill-")


@pytest.mark.parametrize(
    ("shape", "profile", "built"),
    [
        ({}, None, "1.44..1-1.hum1"),
        ({"where": "rpms/quill"}, None, "1.44..1-1.hum1"),
        ({"where": "rpms/quill", "files": ["metadata/other.json"]}, None, "1.44..1-1.hum1"),
        ({"where": "rpms/quill", "files": ["metadata/quill.json"]}, "hummingbird", "1.44..1-1.hum1"),
        ({"branch": "main", "remotes": [FEDORA]}, "fedora", "1.44..1-1.fc44"),
        ({"branch": "f43"}, "fedora", "1.43..-1.fc43"),
        ({"where": "f42"}, "fedora", "1.42..-1.fc42"),
        ({"branch": "f43-fix", "remotes": [FEDORA]}, "fedora", "1.43..-1.fc43"),
        ({"branch": "epel9", "remotes": [FEDORA]}, "fedora", "1..9.-1.el9"),
        ({"branch": "c9s", "remotes": [FEDORA, CENTOS]}, "centos-stream", "1..9.-1.el9"),
        ({"branch": "main", "remotes": [FEDORA, CENTOS]}, None, "1.44..1-1.hum1"),
        ({"branch": "main", "remotes": ["https://example.test/not.src.fedoraproject.org/"]}, None, None),
        ({"branch": "3.0"}, None, "1.44..1-1.hum1"),
        ({"where": "SPECS/quill", "files": ["SPECS/quill/q.signatures.json"]}, "azure-linux", "1...-1.azl3"),
        (
            {"where": "SPECS/quill", "branch": "2.0", "remotes": ["https://github.com/acme/azurelinux"]},
            "azure-linux",
            "1...-1.cm2",
        ),
    ],
)
def test_the_checkout_names_its_profile_and_release(tmp_path, shape, profile, built):
    found = evaluated(checkout(tmp_path / "quill", **shape))

    assert found == (profile, built or found[1])


def test_a_topic_branch_is_the_release_that_it_follows(tmp_path):
    directory = checkout(tmp_path / "quill", branch="work", remotes=[CENTOS, FEDORA])
    git(directory, "config", "branch.work.remote", "remote1")
    git(directory, "config", "branch.work.merge", "refs/heads/f42")

    assert evaluated(directory) == ("fedora", "1.42..-1.fc42")


def test_what_the_user_named_wins(tmp_path):
    directory = checkout(tmp_path / "quill", branch="f43", remotes=[FEDORA])
    by_hand = {"macros": {"fedora": "45", "dist": ".fc45"}}

    assert evaluated(directory, "hummingbird", build={"profile": "fedora"})[1].endswith(".hum1")
    assert evaluated(directory, build={"profile": "centos-stream"})[1].endswith(".el10")
    assert evaluated(directory, "fedora")[1].endswith(".fc43")
    assert evaluated(directory, build=by_hand)[1].endswith(".fc45")


@pytest.mark.parametrize(
    ("where", "directories", "repo_path", "has_metadata"),
    [
        ("rpms/quill", None, "rpms/quill", True),
        ("SPECS/quill", None, "SPECS/quill", False),
        ("SPECS-EXTENDED/quill", None, "SPECS-EXTENDED/quill", False),
        ("rawhide", None, "", False),
        ("base/libs/quill", ["base/libs/{name}"], "base/libs/quill", False),
        ("quill", ["{name}"], "quill", False),
        ("base/quill", "base/{name}", "base/quill", False),
    ],
)
def test_a_directory_knows_its_place_in_the_repository(tmp_path, where, directories, repo_path, has_metadata):
    directory = checkout(tmp_path, where, files=["metadata/quill.json"])
    settings = Settings.model_validate({"packaging": {"directories": directories} if directories else {}})

    found = checkout_of(directory, settings.packaging)

    assert (found.name, found.repo_path, found.root / found.repo_path) == ("quill", repo_path, directory)
    assert (found.metadata is not None) == has_metadata


@pytest.mark.parametrize("pattern", ["../{name}", "/srv/{name}", "SPECS", "{name}/{name}"])
def test_a_layout_stays_inside_the_repository(pattern):
    with pytest.raises(ValueError, match="ends in"):
        Settings.model_validate({"packaging": {"directories": [pattern]}})


@pytest.mark.parametrize(
    ("profile", "own", "asked"),
    [
        ("fedora", None, ["/fedora/quill/", "/centos/quill/"]),
        ("centos-stream", None, ["/centos/quill/", "/fedora/quill/"]),
        ("azure-linux", "/flat/{file}", ["/flat/", "/fedora/quill/", "/centos/quill/"]),
        ("hummingbird", "/own", ["/own/quill/", "/fedora/quill/", "/centos/quill/", "/own/checkout/"]),
    ],
)
def test_each_profile_asks_its_own_cache_first_by_the_specs_name(server, tmp_path, profile, own, asked):
    directory = make_package(tmp_path / "checkout", SOURCE, name="quill").directory
    (directory / "quill.spec").rename(directory / "other.spec")
    (directory / "quill-1.0.tar.gz").unlink()
    (directory / "sources").write_text(f"SHA512 (quill-1.0.tar.gz) = {hashlib.sha512().hexdigest()}\n")
    server.route("GET", "/.*", Reply(404))
    caches = {
        "src.fedoraproject.org": f"{server.url}/fedora",
        "gitlab.com/redhat/centos-stream": f"{server.url}/centos",
    }
    packaging = {"distgit_lookasides": caches, "lookaside_url": own and server.url + own}
    settings = Settings.model_validate({"packaging": packaging}).for_directory(directory, profile)

    with (
        PackageSource(checkout_of(directory, settings.packaging), settings.build) as source,
        pytest.raises(CollectionError, match="in neither"),
    ):
        source.paths()

    assert [request.path.partition("quill-1.0")[0] for request in server.requests] == asked


@pytest.mark.parametrize("profile", ["fedora", "centos-stream", "azure-linux", "hummingbird"])
def test_a_profile_brings_back_no_cache_and_none_of_hummingbirds(tmp_path, profile):
    (tmp_path / "config.yaml").write_text("packaging: {lookaside_url: null, distgit_lookasides: {}}")
    switched_off = load_settings(tmp_path / "config.yaml").for_directory(tmp_path, profile).packaging
    default = Settings().for_directory(tmp_path, profile).packaging

    assert (switched_off.lookaside_url, switched_off.distgit_lookasides) == (None, {})
    assert (default.lookaside_url == Settings().packaging.lookaside_url) == (profile == "hummingbird")
