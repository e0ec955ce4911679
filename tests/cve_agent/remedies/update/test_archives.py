"""Where the new sources come from, what verifies them, and what a reviewer is told."""

import hashlib

import pytest

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.retry import RetrySettings
from cve_agent.remedies.update.download import Downloads
from cve_agent.remedies.update.releases import tag_of
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import known_upstream
from tests.support.packages import FIXED_READER, READER, add_source, tarball
from tests.support.server import Reply
from tests.support.updates import OLD, Upgrade, files_of

FIXED = {"src/reader.c": FIXED_READER}


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("1.0", "not newer"),
        ("1.0.0", "not newer"),
        ("0.9.9", "not newer"),
        *((version, "pre-release") for version in ("1.1rc1", "1.1~beta", "1.1-rc.1", "1.1.0a1", "2.0.dev3")),
        *((version, "no RPM version") for version in ("1.1-2", "%(id)", "../1.1", "1.1\nEpoch: 9", "")),
    ],
)
def test_a_version_that_is_no_update_is_bad_input(tmp_path, version, cause):
    with pytest.raises(InputError, match=cause):
        Upgrade(tmp_path).release().prepare(version=version)


@pytest.mark.parametrize("version", ["1.0a", "1.0p1", "1.0.0.1", "1.0.post1"])
def test_a_later_release_may_end_in_a_letter(tmp_path, version):
    assert Upgrade(tmp_path).release(version=version).prepare().file_actions


@pytest.mark.parametrize(
    ("content", "history", "cause"),
    [
        (tarball(OLD | {"VERSION": "1.0\n"}, "quill-1.0.1"), False, "the same files as the archive of 1.0"),
        (tarball(OLD | {"VERSION": "1.0.2\n"}, "quill-1.0.1"), False, "its VERSION gives the version 1.0.2"),
        (tarball({"ink.c": "int ink;\n"}, "quill-1.0.1"), False, "it has few of the files of 1.0"),
        (tarball(OLD | FIXED, "quill-1.0.2"), False, "quill-1.0.1 does not exist"),
        (
            tarball(OLD | {"NEWS": "1.0.1\n", "VERSION": "1.0.1\n"}, "quill-1.0.1"),
            True,
            "src/reader.c is still as in v1.0",
        ),
        (b"<html>Not found</html>", False, "neither a tar nor a zip"),
        (b"", False, "is empty"),
    ],
)
def test_a_wrong_archive_is_refused_with_the_cause(tmp_path, content, history, cause):
    upgrade = Upgrade(tmp_path, files=OLD | {"VERSION": "1.0\n"}).release(FIXED | {"VERSION": "1.0.1\n"})
    upgrade.archive.write_bytes(content)
    update = upgrade.prepare(history=history)
    assert cause in update.summary and not update.file_actions


def test_the_tag_outweighs_a_version_that_upstream_forgot_to_raise(tmp_path):
    upgrade = Upgrade(tmp_path, files=OLD | {"VERSION": "1.0\n"}).release(FIXED)
    (archive,) = upgrade.prepare(history=True).report.archives
    assert archive.verified_by == ["2 of the 2 files that changed since v1.0 are as in the tag v1.0.1"]
    assert (archive.sha256, archive.upload) == (
        hashlib.sha256(upgrade.archive.read_bytes()).hexdigest(),
        True,
    )


def test_an_archive_that_nothing_verified_is_said_to_be_so(tmp_path):
    update = Upgrade(tmp_path).release().prepare()
    assert "nothing verified that quill-1.0.1.tar.gz is upstream's release" in update.report.caveats
    assert update.next_step.startswith("Upload quill-1.0.1.tar.gz")


def test_a_missing_or_stray_archive_is_named(tmp_path):
    upgrade = Upgrade(tmp_path).release()
    assert "needs quill-1.0.1.tar.gz" in upgrade.prepare(archives=()).summary
    stray = upgrade.prepare(archives=(upgrade.archive, upgrade.spec))
    assert "no source named quill.spec" in stray.summary and not stray.file_actions


def test_an_archive_under_the_browsers_name_and_with_another_top_is_taken(tmp_path):
    upgrade = Upgrade(tmp_path).release()
    (saved := tmp_path / "v1.0.1.tar.gz").write_bytes(tarball(upgrade.files, "quill2-1.0.1"))
    update = upgrade.prepare(archives=(saved,))
    assert "%autosetup -n quill2-%{version} -p1" in files_of(update)["quill.spec"]
    assert update.uploads == {"quill-1.0.1.tar.gz": saved}


@pytest.mark.parametrize(
    ("profile", "ending", "is_asked"),
    [("azure-linux", "", True), ("azure-linux", "-free", False), ("fedora", "", False)],
)
def test_an_address_in_a_comment_does_not_stand_in_for_a_repacked_archive(
    tmp_path, profile, ending, is_asked
):
    upgrade = Upgrade(tmp_path).release()
    upgrade.edit_spec(
        "Source0:        quill-1.0",
        f"#Source0: https://example.test/v%%{{version}}.tgz\nSource0: quill-%{{version}}{ending}",
    )
    update = upgrade.prepare(
        archives=(), download=lambda url: (upgrade.archive, url), build={"profile": profile}
    )
    assert [each.origin for each in update.report.archives] == ["https://example.test/v1.0.1.tgz"] * is_asked


def test_an_archive_that_is_committed_is_replaced_in_git(tmp_path):
    upgrade = Upgrade(tmp_path).release()
    (upgrade.directory / "sources").unlink()
    actions = {each.file_path: each.action for each in upgrade.prepare().file_actions}
    assert (actions["rpms/quill/quill-1.0.1.tar.gz"], actions["rpms/quill/quill-1.0.tar.gz"]) == (
        "create",
        "delete",
    )


class TestVendored:
    def upgrade(self, folder, name, comment=""):
        upgrade = Upgrade(
            folder,
            files=OLD | {"go.mod": "module quill\n\nrequire example.test/ink v1.0.0\n"},
            preamble=f"{comment}Source1: {name}",
            prep="%autosetup -p1 -a1",
        )
        add_source(upgrade.directory, name.replace("%{version}", "1.0"), self.archive("v1.0.0"))
        return upgrade.release(
            {"go.mod": "module quill\n\nrequire (\n\texample.test/ink v1.2.0 // indirect\n)\n"}
        )

    def archive(self, version):
        return tarball({"modules.txt": f"# example.test/ink {version}\nexample.test/ink\n"}, "vendor")

    @pytest.mark.parametrize("name", ["quill-%{version}-vendor.tar.gz", "vendor.tar.gz"])
    @pytest.mark.parametrize(
        ("comment", "script", "command"),
        [
            ("", None, "`go mod vendor`"),
            ("# Run ./pack.sh %%{version}\n", None, "./pack.sh %{version}"),
            ("", "generate_source_tarball.sh", "generate_source_tarball.sh"),
            ("", "go-vendor-tools.toml", "go_vendor_archive create --config go-vendor-tools.toml quill.spec"),
        ],
    )
    def test_it_is_never_invented_or_reused(self, tmp_path, name, comment, script, command):
        upgrade = self.upgrade(tmp_path, name, comment)
        (upgrade.directory / (script or "README")).touch()
        update = upgrade.prepare()
        assert command in update.summary and not update.file_actions

    @pytest.mark.parametrize(("version", "is_right"), [("v1.2.0", True), ("v1.0.0", False)])
    def test_it_must_have_the_modules_that_the_release_asks_for(self, tmp_path, version, is_right):
        upgrade = self.upgrade(tmp_path, "vendor.tar.gz")
        (vendor := tmp_path / "vendor.tar.gz").write_bytes(self.archive(version))
        update = upgrade.prepare(archives=(upgrade.archive, vendor))
        assert (list(update.uploads) == ["quill-1.0.1.tar.gz", "vendor.tar.gz"]) == is_right
        assert ("go.mod asks for v1.2.0" in update.summary) != is_right


class TestDownload:
    def prepare(self, tmp_path, server, *, url=None, home=None, reply=None, allowed=True, max_mib=1):
        upgrade = Upgrade(tmp_path).release()
        path = f"/{tmp_path.name}/v1.0.1.tar.gz"
        server.route("GET", path, reply or Reply(200, upgrade.archive.read_bytes()))
        address = (url or server.url) + path.replace("1.0.1", "%{version}")
        upgrade.edit_spec("  quill-1.0.tar.gz", f"  {address}#/quill-%{{version}}.tar.gz")
        forges = ForgeSettings(hosts={server.host: "github"} if allowed else {})
        upstream = known_upstream("quill", None, [], forges)
        downloads = Downloads(upstream, home or server.url, forges, RetrySettings(first_delay=0), max_mib, 64)
        self.again = lambda: upgrade.prepare(archives=(), download=downloads)
        return self.again()

    def test_it_comes_from_upstreams_host_once(self, tmp_path, tls_server):
        tls_server.fail("tar.gz", Reply(503))
        update = self.prepare(tmp_path, tls_server, url=f"http://{tls_server.host}")
        (archive,) = update.report.archives
        assert archive.origin.startswith(f"https://{tls_server.host}/") and "HTTPS" in archive.verified_by[0]
        assert self.again().file_actions == update.file_actions and len(tls_server.requests) == 2

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            ({"home": "https://quill.example.test"}, "not a host of the package's known upstream"),
            ({"allowed": False}, "is not in forges.hosts"),
            ({"url": "ftp://127.0.0.1"}, "not a plain HTTPS address"),
        ],
    )
    def test_no_other_host_is_asked(self, tmp_path, tls_server, change, cause):
        assert cause in self.prepare(tmp_path, tls_server, **change).summary and not tls_server.requests

    def test_a_redirect_to_a_private_host_is_not_followed(self, tmp_path, tls_server):
        reply = Reply(302, headers={"Location": tls_server.url.replace("127.0.0.1", "localhost") + "/inside"})
        assert "forges.hosts" in self.prepare(tmp_path, tls_server, reply=reply).summary
        assert not tls_server.seen("inside")

    def test_a_release_that_is_not_there_is_said_to_be_missing(self, tmp_path, tls_server):
        assert "HTTP 404" in self.prepare(tmp_path, tls_server, reply=Reply(404)).summary

    def test_a_bot_wall_is_not_kept_as_the_archive(self, tmp_path, tls_server):
        tls_server.fail("tar.gz", Reply(200, "<!DOCTYPE html><title>One moment</title>"))
        assert "a web page" in self.prepare(tmp_path, tls_server).summary and self.again().file_actions

    def test_its_size_is_limited(self, tmp_path, tls_server):
        with pytest.raises(CollectionError, match="larger than the limit"):
            self.prepare(tmp_path, tls_server, reply=Reply(200, bytes(2 << 20)))


@pytest.mark.parametrize(
    ("tags", "version", "found"),
    [
        (["v1.2", "v1.2.1", "v11.2", "v0.1.2"], "1.2", "v1.2"),
        (["tiny-quill-8_4_0", "quill-8_4_0"], "8.4.0", "quill-8_4_0"),
        (["V_9_8_P1"], "9.8p1", "V_9_8_P1"),
        (["quill-1.21.3-final", "quill-1.21.3-beta1"], "1.21.3", "quill-1.21.3-final"),
        (["api/v1.2.0"], "1.2.0", None),
        (["ink-1.2", "nib-1.2"], "1.2", None),
    ],
)
def test_a_versions_tag(tags, version, found):
    tag = tag_of({name: f"id of {name}" for name in tags}, version, ["quill"])
    assert (tag and tag.name) == found


@pytest.mark.parametrize(
    ("path", "before", "after", "told", "warns"),
    [
        (
            "Makefile.am",
            "LDFLAGS = -version-info 5:0:2\n",
            "LDFLAGS = -version-info 6:0:3\n",
            "soname stays",
            False,
        ),
        (
            "Makefile.am",
            "LDFLAGS = -version-info 5:0:2\n",
            "LDFLAGS = -version-info 6:0:0\n",
            "from 3 to 6",
            True,
        ),
        ("configure.ac", "LT_CURRENT=4\nLT_AGE=1\n", "LT_CURRENT=5\nLT_AGE=0\n", "from 3 to 5", True),
        ("src/CMakeLists.txt", "set(P SOVERSION 1)\n", "set(P SOVERSION 2)\n", "from 1 to 2", True),
        ("meson.build", "library(soversion: '0')\n", "library(soversion: '1')\n", "from 0 to 1", True),
        ("configure.ac", "INTERFACE_VERSION=7\n", "INTERFACE_VERSION=8\n", "soname may change", True),
        ("COPYING", "Copyright 2020 Quill\n", "Copyright  2020-2099 Quill\n", "licence stays", False),
        ("COPYING", "Use it freely.\n", "Do not sell it.\n", "COPYING differs", True),
        ("LICENSE.md", "Use it freely.\n", None, "LICENSE.md is gone", True),
    ],
)
def test_the_reviewer_is_told_of_the_soname_and_the_licence(tmp_path, path, before, after, told, warns):
    report = Upgrade(tmp_path, files=OLD | {path: before}).release({path: after}).prepare().report
    (line,) = (each for each in report.changes if told in each)
    assert (line in report.caveats) == warns


@pytest.mark.parametrize(("version", "step"), [("1.0.1", "patch-level"), ("1.1", "minor"), ("2.0", "major")])
def test_the_reviewer_is_told_of_the_step_and_the_commits(tmp_path, version, step):
    upgrade = Upgrade(tmp_path)
    upgrade.commit("Count names", {"src/reader.c": READER + "\n"})
    size, commits, *_ = upgrade.release(version=version).prepare(history=True).report.changes
    assert (
        f"a {step} step" in size
        and f'2 commits from v1.0 to v{version}: "Release {version}", "Count' in commits
    )
