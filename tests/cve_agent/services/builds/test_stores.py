from datetime import UTC, datetime

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.base.nvr import Nvr
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.interface import latest
from cve_agent.services.builds.pulp import PulpStore
from cve_agent.services.builds.settings import PulpSettings
from tests.support.pulp import Pulp
from tests.support.server import Reply


@pytest.fixture
def pulp(tls_server):
    return Pulp(tls_server)


def store(pulp):
    return PulpStore(PulpSettings(**pulp.config))


def test_the_latest_build_is_by_rpm_order_and_exact_name(pulp):
    for nvr in ("Quill-1.9-9.hum1", "Quill-1.10-3.hum1", "Quill-1.10-3.1.hum1", "Quill-libs-9-1.hum1"):
        pulp.build(nvr)
    build = latest(store(pulp).builds("Quill"))
    assert (str(build.nvr), build.uploaded) == ("Quill-1.10-3.1.hum1", datetime(2026, 2, 2, 8, 5, tzinfo=UTC))
    assert store(pulp).builds("zebra") == []


@pytest.mark.parametrize(
    "line",
    ['<a href="./q-1-2.src.rpm">q-1-2.src.rpm</a>09-Mar-2026 16:40', "q-1-2.src.rpm09-Mar-2026 16:40  1 MB"],
)
def test_a_name_may_touch_its_date(pulp, line):
    pulp.server.route("GET", "/pulp/.*", Reply(200, f"../\n{line}\n"))
    (build,) = store(pulp).builds("q")
    assert (build.nvr, build.uploaded.day) == (Nvr("q", "1", "2"), 9)


def test_a_login_page_is_not_an_empty_listing(pulp):
    pulp.server.route("GET", "/pulp/.*", Reply(200, '<html><a href="login">Sign in</a></html>'))
    with pytest.raises(CollectionError, match="not a directory listing"):
        store(pulp).builds("q")


def test_the_newest_sbom_is_by_date_and_comes_from_storage(pulp):
    for content, date in (
        (b"old", "31-Jan-2026 10:00"),
        (b"new", "01-Apr-2026 10:00"),
        (b"mid", "02-Feb-2026 10:00"),
    ):
        pulp.sbom("Dash_work3.1", content, date)
    assert [store(pulp).read_sbom(found) for found in store(pulp).sboms("Dash_work3.1")] == [
        b"old",
        b"mid",
        b"new",
    ]


def test_a_workspace_without_a_list_counts_the_spec_as_built(tmp_path):
    folder = FolderStore(tmp_path, lambda name: Nvr(name, "2", "1"))
    assert [str(build.nvr) for build in folder.builds("q")] == ["q-2-1"]
    (tmp_path / "builds.yaml").write_text("- {nvr: q-1-1.src.rpm, uploaded: 2026-03-04}\n- nvr: other-1-1\n")
    assert [str(build.nvr) for build in folder.builds("q")] == ["q-1-1"]
    (tmp_path / "builds.yaml").write_text("- nvr: q\n")
    with pytest.raises(CollectionError, match=r"0\.nvr: must be name-version-release"):
        folder.builds("q")
