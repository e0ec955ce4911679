import json

import pytest

from tests.support.feeds import cve_record, kev_entry, nvd_item, osv_record
from tests.support.forge import BOT_WALL
from tests.support.models import FakeOpenAi, call
from tests.support.server import Reply

LOG4SHELL = "CVE-2021-44228"


@pytest.fixture(autouse=True)
def no_knowledge_base(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def findings(cli, *arguments):
    done = cli("doctor", *arguments)
    return done.exit_code, {item["check"]: item for item in json.loads(done.stdout)["checks"]}


def others(found):
    return {name: item["status"] for name, item in found.items() if item["status"] != "ok"}


@pytest.fixture
def whole(distro, monkeypatch):
    """Every service is set up, and has what `doctor` asks for."""
    distro.backportable("HUM-1")
    distro.publish_srpm()
    route, feeds = distro.server.route, distro.feeds
    feeds.nvd, feeds.kev = [nvd_item(LOG4SHELL)], [kev_entry(LOG4SHELL)]
    feeds.epss, feeds.osv = {LOG4SHELL: 0.9}, [osv_record(LOG4SHELL)]
    feeds.cve_records = [cve_record(LOG4SHELL)]
    route("GET", "/fedora/api/0/rpms/libquill/git/branches", Reply(200, {"branches": ["rawhide"]}))
    route("GET", "/fedora/rpms/libquill/raw/rawhide/f/libquill.spec", Reply(200, "Name: libquill\n"))
    route("GET", "/npm/left-pad", Reply(200, {"versions": {"1.0.0": {}}}))
    distro.config["investigation"] = {"npm_registry": f"{distro.server.url}/npm"}
    distro.config["model"] = FakeOpenAi(distro.server, call("ready")).config
    monkeypatch.setenv("GITHUB_TOKEN", "invented")
    return distro


def test_a_sound_set_up_is_read_and_never_written(whole, cli):
    exit_code, found = findings(cli, *whole.arguments())
    assert (exit_code, others(found)) == (0, {})
    assert "HUM-1 is about libquill, and has a trusted analysis" in found["jira tickets"]["detail"]
    posts = {request.path.rpartition("/")[2] for request in whole.server.seen(method="POST")}
    assert posts == {"jql", "git-upload-pack", "completions"}
    assert not whole.server.seen("CVE-2099")


@pytest.mark.parametrize(
    ("check", "request_pattern"),
    [
        ("jira tickets", "/comment"),
        ("jira tickets", "/changelog"),
        ("package", "/lookaside/"),
        ("build", "Packages/l/$"),
        ("sbom", r"\.sbom$"),
        ("upstream", r"\.patch$"),
        ("upstream", "/api/v3/"),
        *((feed, f"/{feed}") for feed in ("nvd", "osv", "kev", "epss", "fedora", "npm")),
        ("model", "/completions"),
    ],
)
def test_an_answer_of_another_shape_fails_its_own_check(whole, cli, check, request_pattern):
    whole.server.fail(request_pattern, *[BOT_WALL] * 9)
    exit_code, found = findings(cli, *whole.arguments())
    assert (exit_code, others(found)) == (2, {check: "failed"})


def test_without_a_ticket_the_package_can_be_named(distro, cli):
    distro.package()
    assert "--package" in findings(cli, *distro.arguments())[1]["package"]["remedy"]
    exit_code, found = findings(cli, *distro.arguments(), "--package", "libquill")
    assert (exit_code, found["package"]["status"], found["jira tickets"]["status"]) == (0, "ok", "warning")


def test_each_fault_has_its_remedy(distro, cli, monkeypatch):
    distro.jira.token = "a-newer-token"
    distro.config["jira"] = distro.jira.config | {"analysis_authors": []}
    monkeypatch.setenv("WORKQUEUE_SERVICE_TOKEN", "stale")
    exit_code, found = findings(cli, *distro.arguments())
    assert exit_code == 2
    assert {name for name, item in found.items() if item["status"] == "failed"} == {
        "jira",
        "jira tickets",
        "pulp",
        "workqueue",
    }
    assert "JIRA_TOKEN" in found["jira"]["remedy"] and "no ticket takes" in found["fast path"]["detail"]


def test_a_workspace_with_a_broken_ticket(cli, tmp_path):
    (tmp_path / "tickets").mkdir()
    (tmp_path / "config.yaml").write_text("discovery: {sources: []}\n")
    (tmp_path / "tickets/HUM-1.yaml").write_text("description: no summary\n")
    (tmp_path / "tickets/HUM-2.yaml").write_text("summary: 'CVE-2099-1000 libquil: Typo'\n")
    (tmp_path / "tickets/HUM-3.yaml").write_text("summary: CVE-2099-1001\nfixes: absent.patch\n")
    exit_code, found = findings(cli, "--workspace", tmp_path)
    assert exit_code == 2
    for cause in ("HUM-1.yaml: summary", "no directory rpms/libquil", "absent.patch cannot be read"):
        assert cause in found["workspace"]["detail"]


def test_a_missing_ca_file(distro, cli, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(distro.folder / "absent.pem"))
    assert "REQUESTS_CA_BUNDLE" in findings(cli, *distro.arguments())[1]["jira"]["detail"]
