from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import yaml

from blocks.services import Services, using
from cve_agent.base.errors import InputError
from cve_agent.decisions.streams import Lane, Placement
from cve_agent.package.distribution import dist_tag
from cve_agent.reporting.batch import ticket_branch
from cve_agent.services.store.rows import GroupBranch, Submission
from cve_agent.services.tickets.subject import Keys, subject_of
from tasks.collect import reread
from tasks.evaluation_past import Confined
from tasks.release_state import group_branch, keep_group_branch
from tests.support.git import commit, git
from tests.support.packages import SOURCE, make_package
from tests.support.yum import entry, primary, write_repodata

TWO = {"fedora-42": None, "fedora-43": None}


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Services for a Fedora checkout that is on f43 and also has f42."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    make_package(tmp_path / "quill", SOURCE)
    commit(tmp_path / "quill", "Import")
    git(tmp_path / "quill", "branch", "f42")
    git(tmp_path / "quill", "branch", "-m", "f43")
    (tmp_path / "tickets").mkdir()

    def services(in_workspace=True, **config):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump({"packaging": {"path": "quill"}} | config))
        return Services(tmp_path / "config.yaml", tmp_path if in_workspace else None, None)

    return services


def placed(services, stream, summary="Overflow"):
    subject = subject_of(summary, [], keys=Keys("quill", ["CVE-2099-1000"], stream))
    return services.for_subject(subject).place(subject)


@pytest.mark.parametrize(
    ("streams", "stated", "stream", "may_clear"),
    [
        (TWO, "fedora-42", "fedora-42", True),
        (TWO, "f42", "fedora-42", True),
        (TWO, "fedora-all", "fedora-43", False),
        (TWO | {"fedora-42": {"default": True}}, "fedora-all", "fedora-42", False),
        (TWO | {"fedora-42": {"default": True}}, None, "fedora-42", False),
        (["fedora-42"], None, "fedora-42", True),
        (["fedora-42"], "fedora-all", "fedora-42", False),
        ({"Stable": {"branch": "f42", "aliases": "LTS"}}, "lts", "stable", True),
        ({}, "fedora-43", "fedora-43", True),
        ({}, "fedora-all", "fedora-43", False),
        ({}, None, "fedora-43", True),
    ],
)
def test_which_stream_takes_a_ticket(opened, streams, stated, stream, may_clear):
    placement = placed(opened(streams=streams), stated)

    assert (placement.stream, placement.refusal, not placement.wider) == (stream, None, may_clear)


@pytest.mark.parametrize(
    ("streams", "stated", "words"),
    [
        (TWO, None, "names no release stream; the known ones are fedora-42, fedora-43"),
        (TWO, "fedora-41", "fedora-41, and the known ones are fedora-42, fedora-43"),
        (TWO, "epel-all", "epel-all, and the known ones"),
        ({}, "fedora-42", "fedora-42, and this tree is fedora-43"),
        ({"fedora-42": {"path": "quill"}}, "fedora-42", "is that of fedora-43"),
        ({"hummingbird-1": None, "fedora-42": None}, "hummingbird-1", "is that of fedora-43"),
        ({"stable": None, "fedora-43": None}, "stable", "is on f43, the branch of fedora-43"),
    ],
)
def test_a_ticket_that_no_stream_takes(opened, streams, stated, words):
    assert words in placed(opened(streams=streams), stated).refusal


def test_a_summary_may_not_name_another_known_stream(opened):
    services = opened(streams={"stable": {"branch": "f43"}, "old": {"branch": "f42"}})

    assert "more than one" in placed(services, "stable", "Overflow [old]").refusal
    assert placed(services, "stable", "Overflow [urgent]").stream == "stable"


def test_a_checkout_of_an_unknown_release_clears_no_streams_ticket(opened, tmp_path):
    git(tmp_path / "quill", "branch", "-m", "work")
    git(tmp_path / "quill", "remote", "add", "origin", "https://src.fedoraproject.org/rpms/quill.git")

    assert "which release" in placed(opened(), "fedora-44").wider


def test_a_work_tree_on_the_agents_own_branch_decides_nothing(opened, tmp_path):
    git(tmp_path / "quill", "switch", "-qc", "agent/cve/HUM-1")

    assert "may not be merged" in placed(opened(), None).refusal
    assert not placed(opened(streams=TWO), "fedora-43").refusal


def test_branches_need_a_repository_before_any_ticket_is_run(opened):
    with pytest.raises(InputError, match="not in a git repository"):
        opened(packaging={"path": "tickets"}).require(submit_mr=True)


def test_a_streams_builds_come_from_its_own_repodata(opened, tmp_path):
    write_repodata(tmp_path / "old", primary(entry("quill", "0.9")))
    services = opened(streams=TWO | {"fedora-42": {"builds": {"repodata": "old"}}})

    (build,) = services.for_lane(Lane("quill", "fedora-42")).builds.builds("quill")

    assert build.nvr.version == "0.9"
    assert not services.for_lane(Lane("quill", "fedora-43")).builds.has_builds


def test_a_streams_name_gives_its_branch_profile_and_macros(opened):
    services = opened(streams=TWO, build={"macros": {"fedora": "45", "dist": ".fc45", "with_docs": "0"}})

    settings = services.for_lane(Lane("quill", "fedora-42")).settings

    assert (settings.chosen_profile, dist_tag(settings.build)) == ("fedora", ".fc42")
    assert (settings.packaging.branch, settings.workqueue.target_branch) == ("f42", "f42")
    assert settings.build.macros["with_docs"] == "0"


def test_streams_share_a_list_of_builds_by_their_dist_tags(opened, tmp_path):
    rows = [{"nvr": f"quill-1.0-{release}"} for release in ("3.fc42", "4.fc43.1", "9", "9.fc421")]
    (tmp_path / "builds.yaml").write_text(yaml.safe_dump(rows))
    services = opened(streams=TWO)

    builds = {name: services.for_lane(Lane("quill", name)).builds.builds("quill") for name in TWO}

    assert [[build.nvr.release for build in found] for found in builds.values()] == [["3.fc42"], ["4.fc43.1"]]


def test_a_replay_goes_back_on_the_streams_own_branch(opened, tmp_path):
    for version, month in (("2.0", 2), ("3.0", 4)):
        make_package(tmp_path / "quill", SOURCE, version=version)
        commit(tmp_path / "quill", "Update", date=f"2026-0{month}-01T00:00:00Z")
    services, built = opened(streams=TWO), []

    for stream in TWO:
        past = Confined(services.for_lane(Lane("quill", stream)))
        with ExitStack() as resources:
            past.go_back(datetime(2026, 3, 1, tzinfo=UTC), "quill", resources)
            built += [str(build.nvr) for build in past.builds.builds("quill")]

    assert built == ["quill-1.0-3.fc42", "quill-2.0-3.fc43"]


def test_no_other_profile_falls_back_on_hummingbirds_services(opened):
    view = opened(in_workspace=False, packaging={"path": "quill", "destination": "workqueue"}).for_lane(
        Lane("quill")
    )

    assert (view.tree.pulp, view.builds.has_builds) == (None, False)
    assert view.settings.workqueue.target_branch == "f43"
    with pytest.raises(InputError, match=r"needs workqueue\.project"):
        view.tree.require(submit_mr=True)
    with pytest.raises(InputError, match=r"fedora-42 needs packaging\.path or packaging\.url"):
        opened(in_workspace=False, packaging={}, streams=TWO).trees()[0].require(submit_mr=False)


def test_a_hummingbird_checkout_keeps_hummingbirds_services(opened, tmp_path):
    commit(tmp_path / "rpms-clone", "Start", {"metadata/quill.json": "{}"})

    (tree,) = opened(False, packaging={"path": "rpms-clone", "destination": "workqueue"}).trees()

    assert tree.pulp and tree.settings.workqueue.project == "redhat/hummingbird/rpms"


def test_the_checkouts_git_user_signs_a_change_to_any_of_its_branches(opened, tmp_path, monkeypatch):
    monkeypatch.delenv("RPM_PACKAGER", raising=False)
    git(tmp_path / "quill", "config", "user.name", "Pat")
    git(tmp_path / "quill", "config", "user.email", "pat@example.test")

    view = opened(streams=TWO).for_lane(Lane("quill", "fedora-42"))

    assert view.settings.build.packager == "Pat <pat@example.test>"


def test_each_package_may_have_its_own_repository_and_project(opened):
    packaging = {"url": "https://git.example.test/rpms/{name}.git"}
    services = opened(False, packaging=packaging, workqueue={"project": "rpms/{name}"}, streams=TWO)

    settings = services.for_lane(Lane("ink", "fedora-42")).settings

    assert settings.packaging.url == "https://git.example.test/rpms/ink.git"
    assert settings.workqueue.project == "rpms/ink"


@pytest.mark.parametrize(
    ("streams", "words"),
    [
        ({"a": None, "b": None}, "would read the same files"),
        ({"fedora-43": None, "stable": {"branch": "f43"}}, "would read the same files"),
        ({"fedora-43": {"aliases": ["fedora-42"]}, "fedora-42": None}, "more than one stream"),
        ({name: {"default": True} for name in TWO}, "only one stream"),
        ({"a": {"profile": "debian"}}, r"streams\.a\.profile"),
        ({"a": {"branch": "x..y"}}, "name of a git branch"),
        ({"a": {"macros": {"no name": "1"}}}, r"streams\.a"),
        ({"a": {"builds": {"repodata": "r", "folder": "f"}}}, "takes one of"),
        ({"fedora-42": {"branch": "f43"}}, "f43, which is a branch of fedora-43"),
        ({"a/b": None}, "a stream's name"),
    ],
)
def test_bad_streams_are_refused(opened, streams, words):
    with pytest.raises(InputError, match=words):
        opened(streams=streams)


def test_only_the_default_stream_takes_over_a_packages_branch_and_only_once(opened):
    services, earlier = opened(streams=TWO), GroupBranch(series="abcd", tickets=["HUM-1"])
    services.store.keep_branch("quill", earlier)
    default, other = Lane("quill", "fedora-43"), Lane("quill", "fedora-42", is_default=False)

    with using(services):
        assert group_branch(other).series.startswith("fedora-42-")
        assert group_branch(default) == earlier
        keep_group_branch(default, earlier)

    assert (services.store.branch("quill"), services.store.branch(default.key)) == (None, earlier)
    services.store.database.close()


def test_a_shared_work_tree_on_a_branch_that_is_named_after_another_streams(opened, tmp_path):
    git(tmp_path / "quill", "switch", "-qc", "f43-fix")

    assert "the branch of fedora-43" in placed(opened(streams=["stable", "fedora-43"]), "stable").refusal


def test_a_branch_that_follows_another_release_than_its_name_shows_none(opened, tmp_path):
    git(tmp_path / "quill", "switch", "-qc", "from-f42", "--track", "f43")

    assert placed(opened(), "fedora-42").refusal


def test_macros_do_not_make_a_checkout_another_release(opened, tmp_path):
    build = {"profile": "fedora", "macros": {"fedora": "45", "dist": ".fc45"}}

    assert "that of fedora-43" in placed(opened(build=build), "fedora-45").wider
    git(tmp_path / "quill", "branch", "-m", "rawhide")
    assert placed(opened(build=build), "fedora-45") == Placement("fedora-rawhide")


def test_repeating_a_releases_number_keeps_its_dist_tag(opened):
    (tree,) = opened(streams={"fedora-42": {"macros": {"fedora": "42"}}}).trees()

    assert dist_tag(tree.settings.build) == ".fc42"


def test_the_sections_branch_serves_the_stream_of_its_release(opened):
    services = opened(
        packaging={"path": "quill", "branch": "3.0-dev"}, streams=["azure-linux-2", "azure-linux-3"]
    )

    assert [tree.settings.packaging.branch for tree in services.trees()] == ["2.0", "3.0-dev"]


def test_streams_with_one_dist_tag_cannot_share_builds(opened, tmp_path):
    streams = ["epel-9", "centos-stream-9"]
    assert len(opened(streams=streams).trees()) == 2
    (tmp_path / "builds.yaml").write_text("[]")

    with pytest.raises(InputError, match=r"share their builds and the dist tag \.el9"):
        opened(streams=streams).require()


@pytest.mark.parametrize("streams", [{}, ["fedora-43"]])
def test_a_later_releases_build_is_not_this_ones(opened, tmp_path, streams):
    rows = [{"nvr": f"quill-1.0-{release}"} for release in ("2.fc42", "3.git99.fc43", "4.fc44", "1")]
    (tmp_path / "builds.yaml").write_text(yaml.safe_dump(rows))

    view = opened(streams=streams).for_subject(subject_of("CVE-2099-1000 quill: Overflow", []))

    assert [build.nvr.release for build in view.builds.builds("quill")] == ["2.fc42", "3.git99.fc43", "1"]


@pytest.mark.parametrize("in_workspace", [True, False])
def test_a_profile_alone_keeps_hummingbirds_services(opened, in_workspace):
    (tree,) = opened(in_workspace, packaging={}, build={"profile": "fedora"}).trees()

    tree.require(submit_mr=False)
    assert tree.settings.workqueue.project == "redhat/hummingbird/rpms"
    assert in_workspace or (tree.pulp and tree.settings.packaging.lookaside_url)


def test_a_package_in_another_letter_case_is_named(opened, tmp_path):
    (tmp_path / "tickets/HUM-1.yaml").write_text("summary: 'CVE-2099-1000 Quill: Overflow [f42]'")

    with using(opened(streams=TWO)):
        assert reread("HUM-1").claim.wrong_subject.endswith("Quill, and the packaging has only quill")


def test_a_tickets_branch_stays_with_its_stream_when_the_default_changes(opened):
    store = opened().store
    store.keep_submission("agent/cve/HUM-1", Submission(number=1, content="", stream="fedora-42"))
    store.keep_submission("agent/cve/HUM-2-fedora-43", Submission(number=1, content="", stream="fedora-43"))
    old, new = Lane("quill", "fedora-42", is_default=False), Lane("quill", "fedora-43")

    names = [ticket_branch(key, lane, store) for key in ("HUM-1", "HUM-2") for lane in (old, new)]

    assert names == ["HUM-1", "HUM-1-fedora-43", "HUM-2-fedora-42", "HUM-2-fedora-43"]
    store.database.close()


def test_a_stream_whose_release_is_a_guess_clears_nothing(opened, tmp_path):
    git(tmp_path / "quill", "branch", "-m", "main")
    stream = {"branch": "main", "profile": "centos-stream"}
    assert "its `macros`" in placed(opened(streams={"rhel-9.6": stream}), "rhel-9.6").wider
    assert not placed(opened(streams={"rhel-9.6": stream | {"macros": {"rhel": "9"}}}), "rhel-9.6").wider

    git(tmp_path / "quill", "remote", "add", "origin", "https://src.fedoraproject.org/rpms/quill.git")
    assert "is on f42" in placed(opened(streams={"fedora-42": {"path": "quill"}}), "fedora-42").wider
